// RUN: llvm-mc -triple=amdgcn -mcpu=gfx900 -show-encoding %s | FileCheck --check-prefix=GFX9 %s

// wavediff left the upper half of a negative 16-bit literal zero.
v_add_u16 v0, -100, v1
// GFX9: v_add_u16_e32 v0, 0xff9c, v1 ; encoding: [0xff,0x02,0x00,0x4c,0x9c,0xff,0xff,0xff]
