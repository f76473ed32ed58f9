// RUN: llvm-mc -triple=amdgpu10.30 -mattr=+wavefrontsize64 -show-encoding %s \
// RUN:   | FileCheck --check-prefixes=A,B %s
// RUN: llvm-mc -triple amdgcn -mcpu tonga -disassemble %s | FileCheck %s
.amdgcn_target "amdgcn-amd-amdhsa--gfx900:xnack+"
size = 3 * (1 + 2)
top: s_movk_i32 s9, size /* nine */
// A: s_movk_i32 s9, 0x9 ; encoding: [0x09,0x00,0x09,0xb0]
// B-NOT: s_nop
0x04,0x00,0x80,0xbf
