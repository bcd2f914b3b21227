# Not nixpkgs: only the names this project uses. A new name fails the check
# until someone confirms it against real nixpkgs and adds it here.
{ system, ... }:
let
  linux = builtins.match ".*-linux" system != null;
  drv =
    name:
    derivation {
      inherit name system;
      builder = "/bin/false";
    };
in
{
  lib = {
    genAttrs =
      names: f:
      builtins.listToAttrs (
        map (name: {
          inherit name;
          value = f name;
        }) names
      );
    optionals = on: list: if on then list else [ ];
    importTOML = path: fromTOML (builtins.readFile path);
    makeBinPath = packages: builtins.concatStringsSep ":" (map (p: "${p}/bin") packages);
    cleanSource = path: path;
  };
  stdenv.hostPlatform.isLinux = linux;
  actionlint = drv "actionlint";
  binaryen = drv "binaryen";
  chromium = if linux then drv "chromium" else throw "Chromium is Linux-only";
  firefox-esr = drv "firefox-esr";
  webkitgtk_4_1 = if linux then drv "webkitgtk" else throw "WebKitGTK is taken only on Linux";
  writeShellScriptBin = name: text: builtins.seq text (drv name);
  git = drv "git";
  just = drv "just";
  makeWrapper = drv "make-wrapper";
  nodejs_26 = drv "nodejs-26";
  pprof = drv "pprof";
  shellcheck = drv "shellcheck";
  samply = drv "samply";
  perf = if linux then drv "perf" else throw "perf is Linux-only";
  valgrind = if linux then drv "valgrind" else throw "Valgrind is taken only on Linux";
  rust-bin.stable."1.96.0".minimal.override =
    { extensions, targets }: builtins.deepSeq [ extensions targets ] (drv "rust");
  mkShell = { packages }: builtins.seq (toString packages) (drv "nix-shell");
  makeRustPlatform = _: {
    buildRustPackage =
      a:
      assert builtins.pathExists a.cargoLock.lockFile;
      builtins.deepSeq a (drv "${a.pname}-${a.version}" // { inherit (a) meta postInstall; });
  };
}
