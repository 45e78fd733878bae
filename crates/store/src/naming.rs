//! What the columns of a file are called now.
//!
//! A file keeps the names that it was written with. Its *naming* is the number of renamings that its table had
//! had by then, and those after it lead from its names to the table's. A column that is dropped leads nowhere,
//! so no later column with its name shows its values.

use bifolio::schema::{NewNames, new_name};

use crate::data_file::DataFile;
use crate::record::proto::{Renaming, Table};

impl Renaming {
    pub fn of(names: &NewNames) -> Self {
        let mut renaming = Self::default();
        for (old, new) in names {
            match new {
                Some(new) => _ = renaming.renamed.insert(old.clone(), new.clone()),
                None => renaming.dropped.push(old.clone()),
            }
        }
        renaming
    }

    fn new_names(&self) -> NewNames {
        let renamed = self.renamed.iter().map(|(old, new)| (old.clone(), Some(new.clone())));
        renamed.chain(self.dropped.iter().map(|old| (old.clone(), None))).collect()
    }
}

impl Table {
    /// That of a file which is written now.
    pub fn naming(&self) -> u32 {
        self.renamings.len() as u32
    }

    /// Staged files mean by their names what the table does when they are committed.
    pub fn named_as_now(&self, files: Vec<DataFile>) -> Vec<DataFile> {
        files.into_iter().map(|file| file.with_naming(self.naming())).collect()
    }

    /// What has become of the names in a file with that naming.
    pub fn names_since(&self, naming: u32) -> NewNames {
        let mut so_far = NewNames::new();
        for step in self.renamings.iter().skip(naming as usize).map(Renaming::new_names) {
            for name in so_far.values_mut() {
                *name = name.as_ref().and_then(|name| new_name(&step, name));
            }
            for (old, new) in step {
                so_far.entry(old).or_insert(new);
            }
        }
        so_far
    }
}
