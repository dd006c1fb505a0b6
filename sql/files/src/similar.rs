//! Finds the name that was meant.

/// The candidate that is most like `name`, if at most a few typing mistakes separate them.
pub fn nearest(name: &str, candidates: impl IntoIterator<Item = String>) -> Option<String> {
    let name = name.to_lowercase();
    let slips = (name.chars().count() / 3).clamp(1, 3);
    let distance = |candidate: String| {
        let is_as_long = candidate.len().abs_diff(name.len()) <= 4 * slips && name.len() < 256;
        let distance =
            is_as_long.then(|| strsim::osa_distance(&name, &candidate.to_lowercase()))?;
        (distance <= slips && distance < name.chars().count()).then_some((distance, candidate))
    };
    Some(candidates.into_iter().filter_map(distance).min()?.1)
}

/// A hint that names the [`nearest`] candidate, if one is near enough.
pub fn did_you_mean(name: &str, candidates: &[&str]) -> Option<String> {
    let near = nearest(name, candidates.iter().map(|&candidate| candidate.to_owned()))?;
    Some(format!("did you mean {near}?"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_a_near_name_is_offered() {
        let nearest = |name| super::nearest(name, ["Amount", "city", "id", "n"].map(String::from));
        for (name, meant) in [("amuont", "Amount"), ("CITTY", "city"), ("di", "id")] {
            assert_eq!(nearest(name).as_deref(), Some(meant));
        }
        assert_eq!([nearest("total"), nearest("x")], [None, None]);
    }
}
