//! `convert --force` replaces a file of any format by the same rules.

use std::fs::Permissions;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
use std::os::unix::process::CommandExt;

use crate::*;

const NOBODY: u32 = 65534;
const OUTPUTS: [&str; 5] = ["out.bfo", "out.csv", "out.jsonl.gz", "out.parquet", "out.arrow"];

impl Folder {
    fn is_roots(&self) -> bool {
        fs::metadata(&self.0).unwrap().uid() == 0
    }

    fn set_mode(&self, name: &str, mode: u32) {
        fs::set_permissions(self.path(name), Permissions::from_mode(mode)).unwrap();
    }

    /// With an input, and an older `output` that belongs to a user other than root.
    fn before_overwrite(output: &str, mode: u32) -> Self {
        let folder = Self::with("a.csv", CSV);
        folder.write(output, "older");
        if folder.is_roots() {
            chown(folder.path(output), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        folder.set_mode(output, mode);
        folder.set_mode("a.csv", 0o644);
        folder.set_mode(".", 0o777);
        folder
    }

    /// Root is denied nothing, so it runs the command as another user.
    fn overwrite_as_user(&self, output: &str) -> Output {
        // That user may have no way to the folder that the command was built in.
        let program = fs::File::open(env!("CARGO_BIN_EXE_bifolio")).unwrap();
        let mut command = Command::new(format!("/proc/self/fd/{}", program.as_raw_fd()));
        if self.is_roots() {
            command.uid(NOBODY).gid(NOBODY);
        }
        command.args(["convert", "a.csv", output, "--force"]).current_dir(&self.0).output().unwrap()
    }
}

#[test]
fn a_read_only_file_is_not_replaced() {
    for output in OUTPUTS {
        let folder = Folder::before_overwrite(output, 0o444);
        failed(folder.overwrite_as_user(output), STORAGE, "read-only");
        assert_eq!(folder.read(output), b"older");
    }
}

#[test]
fn the_mode_the_owner_and_the_group_are_kept() {
    for output in OUTPUTS {
        let folder = Folder::before_overwrite(output, 0o6750);
        let before = fs::metadata(folder.path(output)).unwrap();
        folder.prints(&["convert", "a.csv", output, "--force"]);
        let after = fs::metadata(folder.path(output)).unwrap();
        assert_eq!(after.mode(), before.mode(), "{output}");
        assert_eq!((after.uid(), after.gid()), (before.uid(), before.gid()), "{output}");
        assert_ne!(folder.read(output), b"older");
    }
}

#[test]
fn a_folder_that_cannot_be_read_takes_a_file_without_an_error() {
    for output in OUTPUTS {
        let folder = Folder::before_overwrite(output, 0o644);
        folder.set_mode(".", 0o333);
        let result = folder.overwrite_as_user(output);
        folder.set_mode(".", 0o700);
        succeeded(result);
        assert_ne!(folder.read(output), b"older");
    }
}
