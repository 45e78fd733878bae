//! Compiles the metadata's protobuf schema, without `protoc`.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=protos");
    let descriptors = protox::compile(["store.proto"], ["protos"])?;
    // Sorted maps keep the bytes written the same from run to run.
    let mut config = prost_build::Config::new();
    config.btree_map(["."]).bytes(["."]);
    for ordered in [".bifolio.store.Point", ".bifolio.store.Set", ".bifolio.store.Region"] {
        config.type_attribute(ordered, "#[derive(PartialOrd, Ord)]");
    }
    config
        .type_attribute("store.Set", "#[derive(Eq)]")
        .type_attribute("store.Region", "#[derive(Eq)]");
    config.compile_fds(descriptors)?;
    Ok(())
}
