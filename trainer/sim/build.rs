//! The build script of every crate whose programs or tests load MuJoCo or libtorch. It records the libraries' folders
//! in the binary, so that nobody has to set LD_LIBRARY_PATH.

fn main() {
    // RUNPATH, unlike RPATH, still lets LD_LIBRARY_PATH choose another copy. An archive's own libraries come first.
    let bundled = "$ORIGIN/../lib/saccade";
    println!("cargo::rustc-link-arg=-Wl,--enable-new-dtags,-rpath,{bundled}/mujoco,-rpath,{bundled}/torch/lib");
    for (variable, subfolder) in [("MUJOCO_DYNAMIC_LINK_DIR", "."), ("LIBTORCH", "lib")] {
        println!("cargo::rerun-if-env-changed={variable}");
        // The real folder rather than the checkout's link to it, so that the binary outlives the checkout.
        let folder = std::env::var_os(variable).map(|root| std::path::Path::new(&root).join(subfolder).canonicalize());
        if let Some(Ok(folder)) = folder {
            println!("cargo::rustc-link-arg=-Wl,-rpath,{}", folder.display());
        }
    }
}
