; ModuleID = 'sum.c'
source_filename = "sum.c"
target datalayout = "e-p:64:64-A5"
target triple = "amdgcn-amd-amdhsa"

%struct.pair = type <{ i8, [2 x i16] }>

; Function Attrs: nounwind
define dso_local noundef signext i16 @"sum of"(i32 noundef %0, ptr noundef readonly %1) #0 !dbg !3 {
  %3 = icmp sgt i32 %0, 0
  br i1 %3, label %4, label %"the end", !prof !4

4:                                                ; preds = %2, %4
  %5 = phi i32 [ 0, %2 ], [ %9, %4 ]
  %6 = phi i16 [ 0, %2 ], [ %sum, %4 ]
    #dbg_value(i32 %5, !5, !DIExpression(), !6)
  %7 = getelementptr inbounds nuw %struct.pair, ptr %1, i64 0, i32 1, i32 %5
  %8 = load i16, ptr %7, align 1, !tbaa !{!7}
  %sum = tail call i16 @llvm.sadd.sat.i16(i16 %6, i16 %8) #1
  %9 = add nuw nsw i32 %5, 1
  switch i32 %9, label %4 [
    i32 2, label %"the end"
  ], !llvm.loop !8

"the end":
  %r = phi i16 [ -1, %2 ], [ %sum, %4 ]
  ret i16 %r
}

define <2 x half> @vectors(<2 x half> %a, { i1, float } %b) {
  %flag = extractvalue { i1, float } %b, 0
  %twice = fmul <2 x half> %a, splat (half 0xH4000)
  %swapped = shufflevector <2 x half> %twice, <2 x half> undef, <2 x i32> <i32 1, i32 poison>
  %r = select i1 %flag, <2 x half> %swapped, <2 x half> <half 1.0, half -0.0>
  ret <2 x half> %r
}

declare i16 @llvm.sadd.sat.i16(i16, i16) #1

attributes #0 = { nounwind memory(argmem: read) "denormal-fp-math"="ieee,ieee" }
attributes #1 = { nofree }

!4 = !{!"branch_weights", i32 1, i32 2}
