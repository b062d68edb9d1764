define ptx_kernel void @k(i8* %b) {
  call void (i8*, i8*, i64, i1)* @llvm.memmove.p0i8.p0i8.i64(i8* align 8 %b, i8* align 4 %b, i64 8, i1 0)
  call void @llvm.memset.p0i8.i64(i8* %b, i8 0, i64 8, i1 0)
  ret void
}
declare void @llvm.memmove.p0i8.p0i8.i64(i8* align 1, i8*, i64, i1)
declare void @llvm.memset.p0i8.i64(i8* writeonly, i8, i64, i1)
!nvvmir.version = !{!0}
!0 = metadata !{i32 1, i32 5}

declare i64 @cudaCGGetIntrinsicHandle(i32)
declare i32 @"cudaCGSynchronize"(i64 %".1", i32 %".2")
define void @meet() {
  %grid = call i64 @cudaCGGetIntrinsicHandle(i32 1)
  %status = call i32 @"cudaCGSynchronize"(i64 %grid, i32 0)
  ret void
}
