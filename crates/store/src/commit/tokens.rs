//! Tokens, by which a commit that is tried again notices that its work is done.

use std::collections::BTreeSet;

use bytes::Bytes;
use twox_hash::XxHash3_128;

use crate::Result;
use crate::files::Catalog;
use crate::record::proto::{List, Manifest};

/// The most tokens that are in the manifest itself.
const MOST_RECENT: usize = if cfg!(test) { 2 } else { 256 };

pub type Tokens = BTreeSet<Bytes>;

pub fn token_of(kind: &str, name: &str) -> Bytes {
    XxHash3_128::oneshot(format!("{kind} {name}").as_bytes()).to_le_bytes().to_vec().into()
}

/// Those of `wanted` that no commit of the version before `manifest` has used.
pub fn unused_tokens(catalog: &Catalog, manifest: &Manifest, mut wanted: Tokens) -> Result<Tokens> {
    let lists = catalog.lists(manifest.version - 1, &manifest.token_lists)?;
    for used in lists.iter().flat_map(|list| &list.tokens).chain(&manifest.tokens) {
        wanted.remove(used);
    }
    Ok(wanted)
}

pub fn add_tokens(catalog: &Catalog, manifest: &mut Manifest, tokens: Tokens) -> Result<()> {
    if manifest.tokens.len() >= MOST_RECENT {
        let list = List { tokens: std::mem::take(&mut manifest.tokens), ..List::default() };
        manifest.token_lists.push(catalog.write_list(manifest.version - 1, list)?);
    }
    manifest.tokens.extend(tokens);
    Ok(())
}
