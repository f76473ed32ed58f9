	.text
	.set count, (3 << 2) + 1
	.globl sum
	.p2align 2
	.type sum,@function
sum:	s_mov_b32 s0, count /* a comment */
	s_getpc_b64 s[2:3]
.Lhere:	s_add_u32 s2, s2, .Lend-.Lhere
.Lloop:	v_add_f32_e64 v0, -|v1|, 0.5 clamp ; another
	buffer_load_dword v1, off, s[4:7], s1 offset:12 glc
	s_waitcnt vmcnt(0) & lgkmcnt(0)
	s_sub_u32 s0, s0, 1
	s_cbranch_scc0 .Lloop
	.fill 2, 4, 0xbf800000
	.long 0xbf800000
.Lend:	s_endpgm
	.size sum, .Lend-sum
	.section .rodata
	.byte 1, 2
