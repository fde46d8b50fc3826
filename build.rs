fn main() {
    // `embed_migrations!` cannot tell Cargo what it reads.
    println!("cargo::rerun-if-changed=migrations");
}
