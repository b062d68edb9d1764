target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"
declare void @llvm.memset.p0i8.i64(i8*)
define void @k(i8* %p, i8* %q) {
call void @llvm.memset.p0i8.i64(i8* %p)
ret void
}
!nvvmir.version = !{!0}
!0 = !{i32 2, i32 0}
!nvvm.annotations = !{!1}
!1 = !{void (i8*, i8*)* @k, !"kernel", i32 1}
