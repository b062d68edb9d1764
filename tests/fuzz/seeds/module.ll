; Something of everything that the readers know. The fuzz target lengthens the word in capitals.
target triple = "nvptx64-nvidia-cuda"
%big = type { [900 x i8], <{ i8, <4 x float> }>, %big addrspace(1)*, void (i8)* }
%"outer" = type { %big, [40 x %big] }
@LONG = global i8 0
define internal void @take(%big %x, %big* byval(%big) %to) #0 {
  store volatile %big %x, %big* %to, !dbg !3
  ret void
}
define void @visible(%outer) {
  br label %2
; <label>:2
  ret void
}
define void @k(%big* %p, i8* %b, %outer %o) {
entry:
  %a = alloca %big, i32 2
  %g = getelementptr %big, %big* %a, i64 1
  %c = bitcast %big* %g to i8*
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* %c, i8* @LONG, i64 99, i1 false), !dbg !3
  br i1 true, label %yes, label %no
yes:
  %v = load %big, %big* %a
  tail call void @take(%big %v, %big* byval %p)
  %m = call i8 @llvm.smax.i8(i8 1, i8 2)
  call void @llvm.trap(i8 %m)
  switch i8 %m, label %no [ i8 1, label %yes ]
no:
  %f = phi i8 [ 1, %entry ], [ %m, %yes ]
  ret void
}
declare void @llvm.dbg.value(metadata)
attributes #0 = { noinline }
!llvm.dbg.cu = !{!4}
!nvvm.annotations = !{!0}
!nvvmir.version = !{!1}
!0 = !{void ()* @k, !"kernel", i32 1}
!1 = !{i32 2, i32 0}
!2 = !DIFile(filename: "k.py", directory: "LONG")
!3 = !DILocation(line: 12, scope: !4)
!4 = distinct !DISubprogram(name: "k", file: !2)
