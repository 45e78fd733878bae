//! A commit that takes effect once, however often it has to be tried.

use super::bulk::file_token;
use super::tokens::{Tokens, add_tokens, token_of, unused_tokens};
use crate::data_file::DataFile;
use crate::files::Catalog;
use crate::record::proto::Manifest;
use crate::{Error, ErrorKind, Result};

pub struct Once<'a> {
    pub catalog: &'a Catalog,
    /// A version from before all that the commit brings in was read or written.
    pub since: u64,
    /// The staged files that it adds.
    pub files: &'a [DataFile],
}

pub struct Outcome {
    pub version: u64,
    /// False if the change gave up.
    pub is_committed: bool,
}

impl Once<'_> {
    /// Commits what `change` does, unless it returns false.
    pub fn commit(
        &self,
        operation: &str,
        mut change: impl FnMut(&mut Manifest) -> Result<bool>,
    ) -> Result<Outcome> {
        let Self { catalog, since, files } = *self;
        let own = token_of("swap", &catalog.storage.fresh_name(since)?);
        let tokens: Tokens = files.iter().map(file_token).chain([own]).collect();
        let mut is_checked = false;
        let mut is_committed = false;
        let committed = catalog.versions.commit(operation, |manifest| {
            let unused = unused_tokens(catalog, manifest, tokens.clone())?;
            is_committed = unused.len() < tokens.len();
            if is_committed {
                return Ok(false);
            }
            let is_too_old = files.iter().any(|it| it.is_staged_before(manifest.floor));
            // Its token may be gone too, so this holds even without files.
            if is_too_old || since < manifest.floor {
                let message = "a vacuum has overtaken this change; unless an earlier try committed it, \
                               make it again from the start";
                return Err(Error::new(ErrorKind::Vacuumed, message));
            }
            if !is_checked {
                catalog.check_staged(files)?;
                is_checked = true;
            }
            is_committed = change(manifest)?;
            if is_committed {
                add_tokens(catalog, manifest, unused)?;
            }
            Ok(is_committed)
        });
        Ok(Outcome { version: committed.map_err(Error::in_doubt)?.version, is_committed })
    }
}
