//! Tokens, by which a commit that is tried again notices that its work is done.

use std::collections::BTreeSet;

use bytes::Bytes;
use twox_hash::XxHash3_128;

use crate::Result;
use crate::files::Catalog;
use crate::record::proto::{List, Manifest, Tiers};

/// The most bytes of tokens in the manifest itself.
const INLINE_TOKENS: usize = 1 << 10;

pub type Tokens = BTreeSet<Bytes>;

pub fn token_of(kind: &str, name: &str) -> Bytes {
    XxHash3_128::oneshot(format!("{kind} {name}").as_bytes()).to_le_bytes().to_vec().into()
}

/// Those of `wanted` that no commit of the version before `manifest` has used.
pub fn unused_tokens(catalog: &Catalog, manifest: &Manifest, mut wanted: Tokens) -> Result<Tokens> {
    let lists = catalog.lists().get(manifest.version - 1, &manifest.token_lists)?;
    for used in lists.iter().flat_map(|list| &list.tokens).chain(&manifest.tokens) {
        wanted.remove(used);
    }
    Ok(wanted)
}

pub fn add_tokens(catalog: &Catalog, manifest: &mut Manifest, tokens: Tokens) -> Result<()> {
    let recent = List { tokens: std::mem::take(&mut manifest.tokens), ..List::default() };
    let mut tiers =
        Tiers { lists: std::mem::take(&mut manifest.token_lists), recent: Some(recent) };
    let change = List { tokens: tokens.into_iter().collect(), ..List::default() };
    catalog.lists().change(manifest.base(), &mut tiers, &change, INLINE_TOKENS)?;
    manifest.token_lists = tiers.lists;
    manifest.tokens = tiers.recent.unwrap_or_default().tokens;
    Ok(())
}
