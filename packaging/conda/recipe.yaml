# Builds the clone that holds this file: rattler-build build --recipe packaging/conda
package:
  name: mpitrace
  version: "0.1.0"

source:
  path: ../..

build:
  number: 0
  skip: not linux
  # The shim's link needs the project's own flags, and not those of conda's compiler.
  script:
    - unset CFLAGS CPPFLAGS LDFLAGS CGO_CFLAGS CGO_CPPFLAGS CGO_LDFLAGS
    - GOFLAGS=-modcacherw make install PREFIX="$PREFIX"
  dynamic_linking:
    binary_relocation: false # a run path would change where a rank's libraries are found

requirements:
  build:
    - ${{ compiler('c') }}
    - sysroot_${{ target_platform }} 2.28.*
    - go-nocgo >=1.26
    - make
  run:
    - __glibc >=2.28

tests:
  - script:
      - mpitrace --version
      - test -f "$PREFIX/lib/mpitrace/libmpitrace-preload.so"
      - test -f "$PREFIX/lib/mpitrace/libmpitrace-shim.so"

about:
  summary: Flight recorder for MPI jobs
  description: Records an unmodified MPI job, and explains why it hangs or runs slowly.
  license: Apache-2.0
  license_file: LICENSE
