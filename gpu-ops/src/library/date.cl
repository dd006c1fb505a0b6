// The proleptic Gregorian calendar.

typedef struct {
    int year, quarter, month, day;
} calendar_date;

// Counts in 400-year eras of years that begin in March, so that the leap day comes last.
SHARED calendar_date civil_date(const int days_since_1970) {
    // Whole eras are added to keep every date of Arrow's calendar positive.
    const uint days_per_era = 146097, eras_added = 700;
    const uint days = days_since_1970 + 719468 + eras_added * days_per_era;
    const uint day_of_era = days % days_per_era;
    const uint year_of_era =
        (day_of_era - day_of_era / 1460 + day_of_era / 36524 - day_of_era / 146096) / 365;
    const uint day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
    const uint months_since_march = (5 * day_of_year + 2) / 153;

    calendar_date date;
    date.day = day_of_year - (153 * months_since_march + 2) / 5 + 1;
    date.month = (months_since_march + 2) % 12 + 1;
    date.quarter = (date.month + 2) / 3;
    date.year = (days / days_per_era - eras_added) * 400 + year_of_era + (date.month <= 2);
    return date;
}

int date_field(const int days_since_1970, const uint field) {
    const calendar_date date = civil_date(days_since_1970);
    return field == 0 ? date.year : field == 1 ? date.quarter : field == 2 ? date.month : date.day;
}

// The days from 1970 to a month that is counted from January of the year 0.
int first_of_month(const int month) {
    const uint days_per_era = 146097, eras_added = 700;
    const uint months_since_march = month - 2 + eras_added * 4800;
    const uint year = months_since_march / 12;
    const uint day_of_year = (153 * (months_since_march % 12) + 2) / 5;
    return 365 * year + year / 4 - year / 100 + year / 400 + day_of_year - eras_added * days_per_era - 719468;
}
