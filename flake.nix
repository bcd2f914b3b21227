{
  description = "Profile one workload natively, in wasmtime and in V8";

  inputs = {
    nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";
    rust-overlay = {
      url = "github:oxalica/rust-overlay";
      inputs.nixpkgs.follows = "nixpkgs";
    };
  };

  outputs =
    { nixpkgs, rust-overlay, ... }:
    let
      each = nixpkgs.lib.genAttrs [
        "x86_64-linux"
        "aarch64-linux"
        "aarch64-darwin"
      ];
      project = each (system: import ./nix { inherit nixpkgs rust-overlay system; });
    in
    {
      packages = each (system: { default = project.${system}.package; });
      devShells = each (system: { default = project.${system}.shell; });
    };
}
