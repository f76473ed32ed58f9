; target: gfx90a
; good: 19,22
; Right code that is easily blamed: amdgpu_gfx passes an i1 on the stack, so it takes no VGPR.

define amdgpu_gfx i32 @f(i1 %c, { i1, i32 } %s, i32 %x) {
  %y = extractvalue { i1, i32 } %s, 1
  %r = select i1 %c, i32 %x, i32 %y
  ret i32 %r
}
