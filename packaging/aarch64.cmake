# Cross-builds for 64-bit Arm, against the libraries under the folder in the variable ARM_ROOT.
# Tests run under QEMU.
set(CMAKE_SYSTEM_NAME Linux)
set(CMAKE_SYSTEM_PROCESSOR aarch64)
set(CMAKE_C_COMPILER aarch64-linux-gnu-gcc)
set(ARM_ROOT $ENV{ARM_ROOT} CACHE PATH "Where the libraries for Arm are unpacked")
set(CMAKE_SYSROOT ${ARM_ROOT})
set(ENV{PKG_CONFIG_SYSROOT_DIR} ${ARM_ROOT})
set(ENV{PKG_CONFIG_LIBDIR} ${ARM_ROOT}/usr/lib/aarch64-linux-gnu/pkgconfig:${ARM_ROOT}/usr/share/pkgconfig)
set(CMAKE_CROSSCOMPILING_EMULATOR qemu-aarch64 -L ${ARM_ROOT})
set(LUCID_FORTRAN OFF CACHE FILEPATH "")
