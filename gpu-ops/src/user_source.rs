//! OpenCL C that a user has written: keeping it apart from this crate's, and showing its faults.

use std::fmt::Write;

use crate::device::ProgramSource;
use crate::{Device, Error, Job};

/// The lines that come before a user's first. Not every compiler heeds `#line`.
const LINES_BEFORE: usize = 2;

/// `source` with this crate's rules for floats, and with its macros undefined again at its end.
pub fn enclosed(device: &Device, source: &str) -> String {
    let doubles = "#pragma OPENCL EXTENSION cl_khr_fp64 : enable";
    let doubles = if device.info().doubles { doubles } else { "" };
    let mut text = format!("{doubles}\n#pragma OPENCL FP_CONTRACT OFF\n{source}\n\n");
    for name in source.lines().filter_map(macro_name) {
        let _ = writeln!(text, "#undef {name}");
    }
    text
}

fn macro_name(line: &str) -> Option<&str> {
    let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("define")?;
    rest.trim_start().split(|next: char| !next.is_ascii_alphanumeric() && next != '_').next()
}

/// What is wrong with `source`, if anything is: it must compile by itself, and define `name` as
/// `declaration` does, if there is one.
pub fn fault(job: &Job, source: &str, name: &str, declaration: Option<&str>) -> Option<Error> {
    let compile = |text: &str| match job.program(&ProgramSource::of_user(text.to_owned())) {
        Err(Error::Build(log)) => first_error(&log),
        _ => None,
    };
    let text = enclosed(job.device(), source);
    if let Some((number, message)) = compile(&text) {
        let number = number.saturating_sub(LINES_BEFORE);
        let line =
            source.lines().nth(number.saturating_sub(1)).unwrap_or("(the end of the source)");
        let place = format!("line {number} of {name}");
        return Some(Error::Source(format!(
            "{place}: {message}\n{number:>5} | {}",
            line.trim_end()
        )));
    }
    let declaration = declaration?;
    let is_named = source
        .split(|next: char| !next.is_ascii_alphanumeric() && next != '_')
        .any(|word| word == name);
    (!is_named || compile(&format!("{text}{declaration};\n")).is_some())
        .then(|| Error::Source(format!("the source of {name} must define `{declaration}`")))
}

/// The line number and the message of the first error in a compiler's log. Drivers agree on
/// little but `:line:column:`.
fn first_error(log: &str) -> Option<(usize, String)> {
    log.lines().filter(|line| line.contains("error")).find_map(|line| {
        let parts: Vec<_> = line.split(':').collect();
        let is_number = |part: &&str| part.parse::<usize>().is_ok();
        let at = parts.windows(2).position(|pair| pair.iter().all(is_number))?;
        let message = parts[at + 2..].join(":");
        Some((parts[at].parse().ok()?, message.trim().trim_start_matches("error: ").to_owned()))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_found_in_the_logs_of_several_drivers() {
        for log in [
            "build failed: error: /tmp/file.cl:3:12: use of undeclared identifier 'y'\n",
            "<kernel>:2:1: warning: unused\n<kernel>:3:12: error: use of undeclared identifier 'y'\n",
        ] {
            assert_eq!(first_error(log), Some((3, "use of undeclared identifier 'y'".to_owned())));
        }
        assert_eq!(first_error("an error of another kind"), None);
    }
}
