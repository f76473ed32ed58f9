%record = type { i8, <2 x bfloat>, i128 }

@tile = internal addrspace(3) global [64 x i32] poison, align 16
@table = private unnamed_addr addrspace(4) constant [4 x i8] c"a\00\\z", align 4
@links = addrspace(1) global { ptr addrspace(4), i32 } { ptr addrspace(4) getelementptr inbounds (i8, ptr addrspace(4) @table, i64 3), i32 s0x10 }

define protected amdgpu_kernel void @reverse(ptr addrspace(1) noalias align 16 %data, ptr addrspace(8) %buffer, i32 range(i32 1, 9) %count) #0 !reqd_work_group_size !0 {
  %own = alloca %record, i32 %count, align 8, addrspace(5)
  %id = call i32 @llvm.amdgcn.workitem.id.x(), !range !1
  %source = getelementptr inbounds i32, ptr addrspace(1) %data, i32 %id
  %value = load volatile i32, ptr addrspace(1) %source, align 4
  %slot = getelementptr [64 x i32], ptr addrspace(3) @tile, i32 0, i32 %id
  store i32 %value, ptr addrspace(3) %slot
  %flat = addrspacecast ptr addrspace(5) %own to ptr
  call void @llvm.memset.p0.i64(ptr align 8 %flat, i8 7, i64 24, i1 false)
  %wide = tail call fastcc noundef i128 @widen(ptr byval(%record) %flat, i32 inreg %count)
  %low = trunc i128 %wide to i32
  %offset = shl i32 %id, 2
  call void @llvm.amdgcn.raw.ptr.buffer.store.i32(i32 %low, ptr addrspace(8) %buffer, i32 %offset, i32 0, i32 0)
  fence syncscope("workgroup") release
  %old = atomicrmw umax ptr addrspace(1) %source, i32 %low syncscope("agent") monotonic
  %pair = cmpxchg weak ptr addrspace(3) %slot, i32 %old, i32 1 acq_rel monotonic, align 4
  %marked = call float asm sideeffect "; def $0", "=v,~{v7}"()
  %scaled = fdiv nsz arcp float %marked, 3.0, !fpmath !{float 2.5}
  %fused = call contract float @llvm.fmuladd.f32(float %scaled, float %marked, float 1.0)
  store atomic float %fused, ptr addrspace(1) %source seq_cst, align 4
  ret void
}

define internal fastcc i128 @widen(ptr byval(%record) %record, i32 inreg %count) noinline {
  %field = getelementptr %record, ptr %record, i32 0, i32 2
  %number = load i128, ptr %field
  %link = load ptr addrspace(4), ptr addrspace(1) @links
  %letter = load i8, ptr addrspace(4) %link
  %factor = zext i8 %letter to i128
  %product = mul i128 %number, %factor
  %sum = add i128 %product, -18446744073709551617
  ret i128 %sum
}

attributes #0 = { nounwind align=256 "amdgpu-flat-work-group-size"="64,64" "denormal-fp-math-f32"="preserve-sign" }

!llvm.module.flags = !{!2}
!0 = !{i32 64, i32 1, i32 1}
!1 = !{i32 0, i32 64}
!2 = !{i32 1, !"amdhsa_code_object_version", i32 500}
