//! Chooses which of a folder's files are read.

use datafusion::common::plan_err;

use super::Listing;
use crate::Result;
use crate::kind::Kind;

/// Which files are wanted where a path is a folder. A file or a pattern always gives what it names.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Selection {
    /// The data files in the folder and below it, of this format if one is given.
    Data(Option<Kind>),
    /// The files of any name in the folder itself, and in its partition folders such as `year=2024`.
    TopLevel,
}

impl Selection {
    /// Chooses among all the files under a folder, each of which comes with its path inside that.
    pub fn choose<T>(self, files: Vec<(String, T)>) -> Result<Listing<T>> {
        match self {
            Self::Data(kind) => data_files(files, kind),
            Self::TopLevel => {
                let depth = |path: &str| path.split('/').filter(|part| !part.contains('=')).count();
                let chosen = files.into_iter().filter(|(path, _)| depth(path) <= 1);
                Ok(Vec::from_iter(chosen.map(|(_, file)| file)).into())
            }
        }
    }
}

/// Whether a path inside a folder is no part of its data, as `_SUCCESS` and `.a.crc` are not.
pub fn is_hidden(path: &str) -> bool {
    path.split('/').any(|part| part.starts_with(['.', '_']) && !part.contains('='))
}

fn data_files<T>(files: Vec<(String, T)>, kind: Option<Kind>) -> Result<Listing<T>> {
    if files.iter().any(|(path, _)| path.split('/').any(|part| part == "_delta_log")) {
        return plan_err!("it is a Delta Lake table, whose files include rows that were deleted");
    }
    let are_named = files.iter().any(|(path, _)| !is_hidden(path) && Kind::of_name(path).is_some());
    let mut listing = Listing::from(Vec::new());
    for (path, file) in files {
        let (name, named) = (path.rsplit('/').next().unwrap_or_default(), Kind::of_name(&path));
        let is_wanted = |found| kind.is_none_or(|kind| kind == found);
        if is_hidden(&path) {
            // Other programs hide what they have not finished, but a person may name a file `_old.csv`.
            let is_own = name.starts_with('_') && !is_hidden(&path[..path.len() - name.len()]);
            listing.left_out.extend((is_own && named.is_some()).then_some(path));
        } else if !are_named || named.is_some_and(is_wanted) {
            listing.files.push(file);
        } else if named.is_none()
            && name.split('.').skip(1).filter_map(Kind::of_extension).any(is_wanted)
        {
            return plan_err!(
                "{path} may be one of its data files or a copy of one; choose the files with a pattern"
            );
        } else {
            listing.left_out.push(path);
        }
    }
    Ok(listing)
}
