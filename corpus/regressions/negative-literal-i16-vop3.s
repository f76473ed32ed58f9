// RUN: llvm-mc -triple=amdgcn -mcpu=gfx1030 -show-encoding %s | FileCheck --check-prefix=GFX10 %s

// wavediff left the upper half of a negative 16-bit literal zero.
v_add_nc_u16 v0, -100, v1
// GFX10: v_add_nc_u16 v0, 0xff9c, v1 ; encoding: [0x00,0x00,0x03,0xd7,0xff,0x02,0x02,0x00,0x9c,0xff,0xff,0xff]
