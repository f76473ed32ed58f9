; The functions in whose code faults.txt plants its faults. LLVM 19 and 22 compile them right.

define i32 @leaf(i32 %a, i32 %b) {
  %r = xor i32 %a, %b
  ret i32 %r
}

define amdgpu_gfx i32 @graphics(i32 inreg %a, i32 %b) {
  %r = xor i32 %a, %b
  ret i32 %r
}

define i32 @caller(i32 %a, i32 %b) {
  %c = call i32 @leaf(i32 %a, i32 7)
  %r = add i32 %c, %b
  ret i32 %r
}

define signext i8 @extends(i8 %a, i8 %b) {
  %r = add i8 %a, %b
  ret i8 %r
}

define i32 @widens(i16 %a) {
  %r = zext i16 %a to i32
  ret i32 %r
}

define void @branches(ptr addrspace(1) %p, i32 %a) {
  %c = icmp sgt i32 %a, 0
  br i1 %c, label %then, label %end
then:
  store i32 %a, ptr addrspace(1) %p
  br label %end
end:
  ret void
}

define void @stores(ptr addrspace(1) %p, i8 %a) {
  store i8 %a, ptr addrspace(1) %p
  ret void
}

define i32 @indexes(ptr addrspace(1) %p, i8 %i) {
  %w = zext i8 %i to i64
  %q = getelementptr i32, ptr addrspace(1) %p, i64 %w
  %r = load i32, ptr addrspace(1) %q
  ret i32 %r
}

define i32 @flat(ptr %p) {
  %r = load i32, ptr %p
  ret i32 %r
}

define i32 @id() {
  %r = call i32 @llvm.amdgcn.workitem.id.x()
  ret i32 %r
}

define float @canonical(float %a) {
  %r = call float @llvm.canonicalize.f32(float %a)
  ret float %r
}

define float @negates(float %a) {
  %r = fneg float %a
  ret float %r
}

define float @absolute(float %a) {
  %r = call float @llvm.fabs.f32(float %a)
  ret float %r
}

define double @divides(double %a, double %b) {
  %r = fdiv double %a, %b
  ret double %r
}

define double @root(double %a) {
  %r = call double @llvm.sqrt.f64(double %a)
  ret double %r
}

define float @flushing_division(float %a, float %b) "denormal-fp-math-f32"="preserve-sign,preserve-sign" {
  %r = fdiv float %a, %b
  ret float %r
}

define amdgpu_kernel void @floats(ptr addrspace(1) %p, ptr addrspace(1) %q, float %a, double %b) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %pi = getelementptr float, ptr addrspace(1) %p, i32 %id
  %x = load float, ptr addrspace(1) %pi
  %s = fmul float %x, %a
  store float %s, ptr addrspace(1) %pi
  %qi = getelementptr double, ptr addrspace(1) %q, i32 %id
  %y = load double, ptr addrspace(1) %qi
  %t = fmul double %y, %b
  store double %t, ptr addrspace(1) %qi
  ret void
}

define amdgpu_kernel void @quiets(ptr addrspace(1) %p, float %a) {
  %r = call float @llvm.canonicalize.f32(float %a)
  store float %r, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @ids(ptr addrspace(1) %p) {
  %x = call i32 @llvm.amdgcn.workitem.id.x()
  %y = call i32 @llvm.amdgcn.workitem.id.y()
  %z = call i32 @llvm.amdgcn.workitem.id.z()
  %group = call i32 @llvm.amdgcn.workgroup.id.y()
  %row = shl i32 %y, 10
  %plane = shl i32 %z, 20
  %xy = add i32 %x, %row
  %xyz = add i32 %xy, %plane
  %q = getelementptr i32, ptr addrspace(1) %p, i32 %xyz
  store i32 %group, ptr addrspace(1) %q
  ret void
}

define amdgpu_kernel void @sizes(ptr addrspace(1) %p) {
  %packet = call ptr addrspace(4) @llvm.amdgcn.dispatch.ptr()
  %at = getelementptr i8, ptr addrspace(4) %packet, i64 12
  %grid = load i32, ptr addrspace(4) %at
  %hidden = call ptr addrspace(4) @llvm.amdgcn.implicitarg.ptr()
  %count = load i32, ptr addrspace(4) %hidden
  %r = mul i32 %grid, %count
  store i32 %r, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @private(ptr addrspace(1) %p, i32 %i, i32 %a) {
  %array = alloca [32 x i32], addrspace(5)
  %m = and i32 %i, 31
  %at = getelementptr i32, ptr addrspace(5) %array, i32 %m
  store volatile i32 %a, ptr addrspace(5) %at
  %r = load volatile i32, ptr addrspace(5) %at
  store i32 %r, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @late(ptr addrspace(1) %p, i32 %n) {
  %m = and i32 %n, 15
  %count = add i32 %m, 4
  %array = alloca i32, i32 %count, addrspace(5)
  %at = getelementptr i32, ptr addrspace(5) %array, i32 %m
  store volatile i32 %n, ptr addrspace(5) %at
  store i32 %n, ptr addrspace(1) %p
  ret void
}

define amdgpu_kernel void @wide(ptr addrspace(1) %p, <16 x i32> %a) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr <16 x i32>, ptr addrspace(1) %p, i32 %id
  %x = load <16 x i32>, ptr addrspace(1) %at
  %r = xor <16 x i32> %x, %a
  store <16 x i32> %r, ptr addrspace(1) %at
  ret void
}

@shared = internal addrspace(3) global [128 x i32] poison

define amdgpu_kernel void @reverses(ptr addrspace(1) %p) !reqd_work_group_size !0 {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %id
  %x = load i32, ptr addrspace(1) %at
  %own = getelementptr i32, ptr addrspace(3) @shared, i32 %id
  store i32 %x, ptr addrspace(3) %own
  fence syncscope("workgroup") release
  call void @llvm.amdgcn.s.barrier()
  fence syncscope("workgroup") acquire
  %mirror = sub i32 127, %id
  %other = getelementptr i32, ptr addrspace(3) @shared, i32 %mirror
  %r = load i32, ptr addrspace(3) %other
  store i32 %r, ptr addrspace(1) %at
  ret void
}

define amdgpu_cs float @shader(float %a, float %b) {
  %r = fmul float %a, %b
  ret float %r
}

!0 = !{i32 128, i32 1, i32 1}

define amdgpu_kernel void @branching_kernel(ptr addrspace(1) %p) {
  %id = call i32 @llvm.amdgcn.workitem.id.x()
  %at = getelementptr i32, ptr addrspace(1) %p, i32 %id
  %x = load i32, ptr addrspace(1) %at
  %c = icmp sgt i32 %x, 0
  br i1 %c, label %then, label %end
then:
  store i32 0, ptr addrspace(1) %at
  br label %end
end:
  ret void
}
