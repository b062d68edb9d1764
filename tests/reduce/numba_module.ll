; Made by Numba 0.59 from a kernel with a loop and two conditions, with line information.
; ModuleID = "smooth$1"
target triple = "nvptx64-nvidia-cuda"
target datalayout = "e-p:64:64:64-i1:8:8-i8:8:8-i16:16:16-i32:32:32-i64:64:64-i128:128:128-f32:32:32-f64:64:64-v16:16:16-v32:32:32-v64:64:64-v128:128:128-n16:32:64"

@"_ZN08NumbaEnv8__main__6smoothB2v1B106cw51cXTLSUwv1sCUt9Ww0FEw09RRwGKFLShxAWVgiQXKRwodW3DAA8MfLSlAVSJSHZIAakqCSSB5xLZaHRbe6lYK0HhTB0oCeca1mgA_3dE5ArrayIfLi1E1C7mutable7alignedE5ArrayIfLi1E1C7mutable7alignedEi" = common global i8* null
define linkonce_odr i32 @"_ZN8__main__6smoothB2v1B106cw51cXTLSUwv1sCUt9Ww0FEw09RRwGKFLShxAWVgiQXKRwodW3DAA8MfLSlAVSJSHZIAakqCSSB5xLZaHRbe6lYK0HhTB0oCeca1mgA_3dE5ArrayIfLi1E1C7mutable7alignedE5ArrayIfLi1E1C7mutable7alignedEi"(i8** %".ret", i8* %"arg.source.0", i8* %"arg.source.1", i64 %"arg.source.2", i64 %"arg.source.3", float* %"arg.source.4", i64 %"arg.source.5.0", i64 %"arg.source.6.0", i8* %"arg.out.0", i8* %"arg.out.1", i64 %"arg.out.2", i64 %"arg.out.3", float* %"arg.out.4", i64 %"arg.out.5.0", i64 %"arg.out.6.0", i32 %"arg.width") !dbg !53
{
entry:
  %"inserted.meminfo" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} undef, i8* %"arg.source.0", 0
  %"inserted.parent" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.meminfo", i8* %"arg.source.1", 1
  %"inserted.nitems" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.parent", i64 %"arg.source.2", 2
  %"inserted.itemsize" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.nitems", i64 %"arg.source.3", 3
  %"inserted.data" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.itemsize", float* %"arg.source.4", 4
  %".18" = insertvalue [1 x i64] undef, i64 %"arg.source.5.0", 0
  %"inserted.shape" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.data", [1 x i64] %".18", 5
  %".19" = insertvalue [1 x i64] undef, i64 %"arg.source.6.0", 0
  %"inserted.strides" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.shape", [1 x i64] %".19", 6
  %"inserted.meminfo.1" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} undef, i8* %"arg.out.0", 0
  %"inserted.parent.1" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.meminfo.1", i8* %"arg.out.1", 1
  %"inserted.nitems.1" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.parent.1", i64 %"arg.out.2", 2
  %"inserted.itemsize.1" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.nitems.1", i64 %"arg.out.3", 3
  %"inserted.data.1" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.itemsize.1", float* %"arg.out.4", 4
  %".20" = insertvalue [1 x i64] undef, i64 %"arg.out.5.0", 0
  %"inserted.shape.1" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.data.1", [1 x i64] %".20", 5
  %".21" = insertvalue [1 x i64] undef, i64 %"arg.out.6.0", 0
  %"inserted.strides.1" = insertvalue {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.shape.1", [1 x i64] %".21", 6
  %"source" = alloca {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"source"
  %"out" = alloca {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"out"
  %"width" = alloca i32
  store i32 0, i32* %"width"
  %"i" = alloca i64
  store i64 0, i64* %"i"
  %".45" = alloca {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".45"
  %"total.2" = alloca float
  store float 0.0, float* %"total.2"
  %".60" = alloca {i32, i32, i32}
  store {i32, i32, i32} zeroinitializer, {i32, i32, i32}* %".60"
  %".72" = alloca {i32, i32, i32}
  store {i32, i32, i32} zeroinitializer, {i32, i32, i32}* %".72"
  %".76" = alloca {i32*, i32, i32, i32*}
  store {i32*, i32, i32, i32*} zeroinitializer, {i32*, i32, i32, i32*}* %".76"
  %".85" = alloca i32
  store i32 0, i32* %".85"
  %".88" = alloca i32
  store i32 0, i32* %".88"
  %"$phi126.0" = alloca {i32*, i32, i32, i32*}
  store {i32*, i32, i32, i32*} zeroinitializer, {i32*, i32, i32, i32*}* %"$phi126.0"
  %".127" = alloca {i32, i1}
  store {i32, i1} zeroinitializer, {i32, i1}* %".127"
  %".130" = alloca {i32*, i32, i32, i32*}
  store {i32*, i32, i32, i32*} zeroinitializer, {i32*, i32, i32, i32*}* %".130"
  %".156" = alloca {i32, i1}
  store {i32, i1} zeroinitializer, {i32, i1}* %".156"
  %".162" = alloca {i32, i1}
  store {i32, i1} zeroinitializer, {i32, i1}* %".162"
  %"$phi128.1" = alloca i32
  store i32 0, i32* %"$phi128.1"
  %"total.3" = alloca float
  store float 0.0, float* %"total.3"
  %"j" = alloca i32
  store i32 0, i32* %"j"
  %".189" = alloca {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".189"
  %".229" = alloca {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".229"
  %".283" = alloca {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".283"
  br label %"B0"
B0:
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.strides", {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"source"
  call void @"llvm.dbg.declare"(metadata {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"source", metadata !76, metadata !77), !dbg !54
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %"inserted.strides.1", {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"out"
  call void @"llvm.dbg.declare"(metadata {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"out", metadata !99, metadata !77), !dbg !54
  store i32 %"arg.width", i32* %"width"
  call void @"llvm.dbg.declare"(metadata i32* %"width", metadata !101, metadata !77), !dbg !54
  %".31" = trunc i64 1 to i32 , !dbg !102
  %".32" = call i32 @"llvm.nvvm.read.ptx.sreg.tid.x"(), !dbg !102
  %".33" = sext i32 %".32" to i64 , !dbg !102
  %".34" = call i32 @"llvm.nvvm.read.ptx.sreg.ntid.x"(), !dbg !102
  %".35" = sext i32 %".34" to i64 , !dbg !102
  %".36" = call i32 @"llvm.nvvm.read.ptx.sreg.ctaid.x"(), !dbg !102
  %".37" = sext i32 %".36" to i64 , !dbg !102
  %".38" = mul i64 %".35", %".37", !dbg !102
  %".39" = add i64 %".38", %".33", !dbg !102
  call void @"llvm.dbg.declare"(metadata i64* %"i", metadata !104, metadata !77), !dbg !102
  %".42" = load i64, i64* %"i", !dbg !102
  store i64 %".39", i64* %"i", !dbg !102
  %".44" = load {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"out"
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".45"
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %".44", {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".45", !dbg !105
  %".49" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".45", i32 0, i32 2 , !dbg !105
  %".50" = load i64, i64* %".49", !dbg !105
  %".51" = load i64, i64* %"i", !dbg !105
  %".52" = icmp slt i64 %".51", %".50" , !dbg !105
  br i1 %".52", label %"B66", label %"B240", !dbg !105
B66:
  %".54" = sitofp i64 0 to float , !dbg !106
  call void @"llvm.dbg.declare"(metadata float* %"total.2", metadata !108, metadata !77), !dbg !106
  %".57" = load float, float* %"total.2", !dbg !106
  store float %".54", float* %"total.2", !dbg !106
  %".59" = load i32, i32* %"width"
  store {i32, i32, i32} zeroinitializer, {i32, i32, i32}* %".60"
  %".63" = getelementptr inbounds {i32, i32, i32}, {i32, i32, i32}* %".60", i32 0, i32 0 , !dbg !109
  store i32 0, i32* %".63", !dbg !109
  %".65" = getelementptr inbounds {i32, i32, i32}, {i32, i32, i32}* %".60", i32 0, i32 1 , !dbg !109
  store i32 %".59", i32* %".65", !dbg !109
  %".67" = getelementptr inbounds {i32, i32, i32}, {i32, i32, i32}* %".60", i32 0, i32 2 , !dbg !109
  store i32 1, i32* %".67", !dbg !109
  %".69" = load {i32, i32, i32}, {i32, i32, i32}* %".60", !dbg !109
  %".70" = load i32, i32* %"width", !dbg !109
  store i32 0, i32* %"width", !dbg !109
  store {i32, i32, i32} zeroinitializer, {i32, i32, i32}* %".72"
  store {i32, i32, i32} %".69", {i32, i32, i32}* %".72", !dbg !109
  store {i32*, i32, i32, i32*} zeroinitializer, {i32*, i32, i32, i32*}* %".76"
  %".79" = getelementptr inbounds {i32, i32, i32}, {i32, i32, i32}* %".72", i32 0, i32 0 , !dbg !109
  %".80" = load i32, i32* %".79", !dbg !109
  %".81" = getelementptr inbounds {i32, i32, i32}, {i32, i32, i32}* %".72", i32 0, i32 1 , !dbg !109
  %".82" = load i32, i32* %".81", !dbg !109
  %".83" = getelementptr inbounds {i32, i32, i32}, {i32, i32, i32}* %".72", i32 0, i32 2 , !dbg !109
  %".84" = load i32, i32* %".83", !dbg !109
  store i32 %".80", i32* %".85", !dbg !109
  %".90" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".76", i32 0, i32 0 , !dbg !109
  store i32* %".85", i32** %".90", !dbg !109
  %".92" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".76", i32 0, i32 1 , !dbg !109
  store i32 %".82", i32* %".92", !dbg !109
  %".94" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".76", i32 0, i32 2 , !dbg !109
  store i32 %".84", i32* %".94", !dbg !109
  %".96" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".76", i32 0, i32 3 , !dbg !109
  store i32* %".88", i32** %".96", !dbg !109
  %".98" = sub i32 %".82", %".80", !dbg !109
  %".99" = icmp sgt i32 %".98", 0 , !dbg !109
  %".100" = icmp sgt i32 %".84", 0 , !dbg !109
  %".101" = xor i1 %".99", %".100", !dbg !109
  %".102" = icmp eq i32 %".84", 0 , !dbg !109
  br i1 %".102", label %"B66.if", label %"B66.endif", !dbg !109, !prof !110
B126:
  %".126" = load {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %"$phi126.0", !dbg !109
  store {i32, i1} zeroinitializer, {i32, i1}* %".127"
  store {i32*, i32, i32, i32*} zeroinitializer, {i32*, i32, i32, i32*}* %".130"
  store {i32*, i32, i32, i32*} %".126", {i32*, i32, i32, i32*}* %".130", !dbg !109
  %".134" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".130", i32 0, i32 3 , !dbg !109
  %".135" = load i32*, i32** %".134", !dbg !109
  %".136" = load i32, i32* %".135", !dbg !109
  %".137" = icmp sgt i32 %".136", 0 , !dbg !109
  %".138" = getelementptr inbounds {i32, i1}, {i32, i1}* %".127", i32 0, i32 1 , !dbg !109
  store i1 %".137", i1* %".138", !dbg !109
  br i1 %".137", label %"B126.if", label %"B126.endif", !dbg !109
B128:
  %".172" = load float, float* %"total.2", !dbg !111
  call void @"llvm.dbg.declare"(metadata float* %"total.3", metadata !113, metadata !77), !dbg !111
  %".175" = load float, float* %"total.3", !dbg !111
  store float %".172", float* %"total.3", !dbg !111
  %".177" = load i32, i32* %"$phi128.1", !dbg !109
  call void @"llvm.dbg.declare"(metadata i32* %"j", metadata !115, metadata !77), !dbg !109
  %".180" = load i32, i32* %"j", !dbg !109
  store i32 %".177", i32* %"j", !dbg !109
  %".182" = load i32, i32* %"$phi128.1", !dbg !109
  store i32 0, i32* %"$phi128.1", !dbg !109
  %".184" = load i64, i64* %"i", !dbg !116
  %".185" = load i32, i32* %"j", !dbg !116
  %".186" = sext i32 %".185" to i64 , !dbg !116
  %".187" = add nsw i64 %".184", %".186", !dbg !116
  %".188" = load {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"source"
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".189"
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %".188", {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".189", !dbg !116
  %".193" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".189", i32 0, i32 5 , !dbg !116
  %".194" = getelementptr inbounds [1 x i64], [1 x i64]* %".193", i32 0, i32 0 , !dbg !116
  %".195" = load i64, i64* %".194", !dbg !116, !range !117
  %".196" = insertvalue [1 x i64] undef, i64 %".195", 0 , !dbg !116
  %".197" = extractvalue [1 x i64] %".196", 0 , !dbg !116
  %".198" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".189", i32 0, i32 6 , !dbg !116
  %".199" = load [1 x i64], [1 x i64]* %".198", !dbg !116
  %".200" = extractvalue [1 x i64] %".199", 0 , !dbg !116
  %".201" = icmp slt i64 %".187", 0 , !dbg !116
  %".202" = add i64 %".187", %".197", !dbg !116
  %".203" = select  i1 %".201", i64 %".202", i64 %".187" , !dbg !116
  %".204" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".189", i32 0, i32 5 , !dbg !116
  %".205" = getelementptr inbounds [1 x i64], [1 x i64]* %".204", i32 0, i32 0 , !dbg !116
  %".206" = load i64, i64* %".205", !dbg !116, !range !117
  %".207" = insertvalue [1 x i64] undef, i64 %".206", 0 , !dbg !116
  %".208" = extractvalue [1 x i64] %".207", 0 , !dbg !116
  %".209" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".189", i32 0, i32 6 , !dbg !116
  %".210" = load [1 x i64], [1 x i64]* %".209", !dbg !116
  %".211" = extractvalue [1 x i64] %".210", 0 , !dbg !116
  %".212" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".189", i32 0, i32 4 , !dbg !116
  %".213" = load float*, float** %".212", !dbg !116
  %".214" = mul i64 %".203", 1, !dbg !116
  %".215" = add i64 0, %".214", !dbg !116
  %".216" = getelementptr float, float* %".213", i64 %".215" , !dbg !116
  %".217" = load float, float* %".216", !dbg !116
  %".218" = fpext float %".217" to double , !dbg !116
  %".219" = sitofp i64 0 to double , !dbg !116
  %".220" = fcmp ogt double %".218", %".219" , !dbg !116
  br i1 %".220", label %"B160", label %"B224", !dbg !116
B160:
  %".222" = load i64, i64* %"i", !dbg !111
  %".223" = load i32, i32* %"j", !dbg !111
  %".224" = sext i32 %".223" to i64 , !dbg !111
  %".225" = add nsw i64 %".222", %".224", !dbg !111
  %".226" = load i32, i32* %"j", !dbg !111
  store i32 0, i32* %"j", !dbg !111
  %".228" = load {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"source"
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".229"
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %".228", {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".229", !dbg !111
  %".233" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".229", i32 0, i32 5 , !dbg !111
  %".234" = getelementptr inbounds [1 x i64], [1 x i64]* %".233", i32 0, i32 0 , !dbg !111
  %".235" = load i64, i64* %".234", !dbg !111, !range !117
  %".236" = insertvalue [1 x i64] undef, i64 %".235", 0 , !dbg !111
  %".237" = extractvalue [1 x i64] %".236", 0 , !dbg !111
  %".238" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".229", i32 0, i32 6 , !dbg !111
  %".239" = load [1 x i64], [1 x i64]* %".238", !dbg !111
  %".240" = extractvalue [1 x i64] %".239", 0 , !dbg !111
  %".241" = icmp slt i64 %".225", 0 , !dbg !111
  %".242" = add i64 %".225", %".237", !dbg !111
  %".243" = select  i1 %".241", i64 %".242", i64 %".225" , !dbg !111
  %".244" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".229", i32 0, i32 5 , !dbg !111
  %".245" = getelementptr inbounds [1 x i64], [1 x i64]* %".244", i32 0, i32 0 , !dbg !111
  %".246" = load i64, i64* %".245", !dbg !111, !range !117
  %".247" = insertvalue [1 x i64] undef, i64 %".246", 0 , !dbg !111
  %".248" = extractvalue [1 x i64] %".247", 0 , !dbg !111
  %".249" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".229", i32 0, i32 6 , !dbg !111
  %".250" = load [1 x i64], [1 x i64]* %".249", !dbg !111
  %".251" = extractvalue [1 x i64] %".250", 0 , !dbg !111
  %".252" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".229", i32 0, i32 4 , !dbg !111
  %".253" = load float*, float** %".252", !dbg !111
  %".254" = mul i64 %".243", 1, !dbg !111
  %".255" = add i64 0, %".254", !dbg !111
  %".256" = getelementptr float, float* %".253", i64 %".255" , !dbg !111
  %".257" = load float, float* %".256", !dbg !111
  %".258" = call float @"__nv_sqrtf"(float %".257"), !dbg !111
  %".259" = load float, float* %"total.2", !dbg !111
  %".260" = fadd float %".259", %".258", !dbg !111
  %".261" = load float, float* %"total.2", !dbg !111
  store float 0.0, float* %"total.2", !dbg !111
  %".263" = load float, float* %"total.3", !dbg !111
  store float %".260", float* %"total.3", !dbg !111
  br label %"B224", !dbg !111
B224:
  %".266" = load i32, i32* %"j", !dbg !111
  store i32 0, i32* %"j", !dbg !111
  %".268" = load float, float* %"total.3", !dbg !111
  %".269" = load float, float* %"total.2", !dbg !111
  store float %".268", float* %"total.2", !dbg !111
  %".271" = load float, float* %"total.3", !dbg !111
  store float 0.0, float* %"total.3", !dbg !111
  br label %"B126", !dbg !111
B226:
  %".274" = load {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"source", !dbg !118
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"source", !dbg !118
  %".276" = load i32, i32* %"$phi128.1", !dbg !118
  store i32 0, i32* %"$phi128.1", !dbg !118
  %".278" = load {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %"$phi126.0", !dbg !118
  store {i32*, i32, i32, i32*} zeroinitializer, {i32*, i32, i32, i32*}* %"$phi126.0", !dbg !118
  %".280" = load {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"out"
  %".281" = load float, float* %"total.2", !dbg !118
  %".282" = load i64, i64* %"i", !dbg !118
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".283"
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} %".280", {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".283", !dbg !118
  %".287" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".283", i32 0, i32 5 , !dbg !118
  %".288" = getelementptr inbounds [1 x i64], [1 x i64]* %".287", i32 0, i32 0 , !dbg !118
  %".289" = load i64, i64* %".288", !dbg !118, !range !117
  %".290" = insertvalue [1 x i64] undef, i64 %".289", 0 , !dbg !118
  %".291" = extractvalue [1 x i64] %".290", 0 , !dbg !118
  %".292" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".283", i32 0, i32 6 , !dbg !118
  %".293" = load [1 x i64], [1 x i64]* %".292", !dbg !118
  %".294" = extractvalue [1 x i64] %".293", 0 , !dbg !118
  %".295" = icmp slt i64 %".282", 0 , !dbg !118
  %".296" = add i64 %".282", %".291", !dbg !118
  %".297" = select  i1 %".295", i64 %".296", i64 %".282" , !dbg !118
  %".298" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".283", i32 0, i32 5 , !dbg !118
  %".299" = getelementptr inbounds [1 x i64], [1 x i64]* %".298", i32 0, i32 0 , !dbg !118
  %".300" = load i64, i64* %".299", !dbg !118, !range !117
  %".301" = insertvalue [1 x i64] undef, i64 %".300", 0 , !dbg !118
  %".302" = extractvalue [1 x i64] %".301", 0 , !dbg !118
  %".303" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".283", i32 0, i32 6 , !dbg !118
  %".304" = load [1 x i64], [1 x i64]* %".303", !dbg !118
  %".305" = extractvalue [1 x i64] %".304", 0 , !dbg !118
  %".306" = getelementptr inbounds {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %".283", i32 0, i32 4 , !dbg !118
  %".307" = load float*, float** %".306", !dbg !118
  %".308" = mul i64 %".297", 1, !dbg !118
  %".309" = add i64 0, %".308", !dbg !118
  %".310" = getelementptr float, float* %".307", i64 %".309" , !dbg !118
  store float %".281", float* %".310", !dbg !118
  %".312" = load float, float* %"total.2", !dbg !118
  store float 0.0, float* %"total.2", !dbg !118
  %".314" = load {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"out", !dbg !118
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"out", !dbg !118
  %".316" = load i64, i64* %"i", !dbg !118
  store i64 0, i64* %"i", !dbg !118
  store i8* null, i8** %".ret", !dbg !118
  ret i32 0, !dbg !118
B240:
  %".320" = load i32, i32* %"width", !dbg !105
  store i32 0, i32* %"width", !dbg !105
  %".322" = load {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"source", !dbg !105
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"source", !dbg !105
  %".324" = load {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"out", !dbg !105
  store {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]} zeroinitializer, {i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}* %"out", !dbg !105
  %".326" = load i64, i64* %"i", !dbg !105
  store i64 0, i64* %"i", !dbg !105
  store i8* null, i8** %".ret", !dbg !105
  ret i32 0, !dbg !105
B66.if:
  ret i32 1, !dbg !109
B66.endif:
  br i1 %".101", label %"B66.endif.if", label %"B66.endif.else", !dbg !109
B66.endif.if:
  %".106" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".76", i32 0, i32 3 , !dbg !109
  %".107" = load i32*, i32** %".106", !dbg !109
  store i32 0, i32* %".107", !dbg !109
  br label %"B66.endif.endif", !dbg !109
B66.endif.else:
  %".110" = srem i32 %".98", %".84", !dbg !109
  %".111" = sub i32 0, %".110", !dbg !109
  %".112" = select  i1 %".99", i32 %".110", i32 %".111" , !dbg !109
  %".113" = icmp sgt i32 %".112", 0 , !dbg !109
  %".114" = sdiv i32 %".98", %".84", !dbg !109
  %".115" = select  i1 %".113", i32 1, i32 0 , !dbg !109
  %".116" = add i32 %".114", %".115", !dbg !109
  %".117" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".76", i32 0, i32 3 , !dbg !109
  %".118" = load i32*, i32** %".117", !dbg !109
  store i32 %".116", i32* %".118", !dbg !109
  br label %"B66.endif.endif", !dbg !109
B66.endif.endif:
  %".121" = load {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".76", !dbg !109
  %".123" = load {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %"$phi126.0", !dbg !109
  store {i32*, i32, i32, i32*} %".121", {i32*, i32, i32, i32*}* %"$phi126.0", !dbg !109
  br label %"B126", !dbg !109
B126.if:
  %".141" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".130", i32 0, i32 0 , !dbg !109
  %".142" = load i32*, i32** %".141", !dbg !109
  %".143" = load i32, i32* %".142", !dbg !109
  %".144" = getelementptr inbounds {i32, i1}, {i32, i1}* %".127", i32 0, i32 0 , !dbg !109
  store i32 %".143", i32* %".144", !dbg !109
  %".146" = sub nsw i32 %".136", 1, !dbg !109
  store i32 %".146", i32* %".135", !dbg !109
  %".148" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".130", i32 0, i32 2 , !dbg !109
  %".149" = load i32, i32* %".148", !dbg !109
  %".150" = add i32 %".143", %".149", !dbg !109
  %".151" = getelementptr inbounds {i32*, i32, i32, i32*}, {i32*, i32, i32, i32*}* %".130", i32 0, i32 0 , !dbg !109
  %".152" = load i32*, i32** %".151", !dbg !109
  store i32 %".150", i32* %".152", !dbg !109
  br label %"B126.endif", !dbg !109
B126.endif:
  %".155" = load {i32, i1}, {i32, i1}* %".127", !dbg !109
  store {i32, i1} zeroinitializer, {i32, i1}* %".156"
  store {i32, i1} %".155", {i32, i1}* %".156", !dbg !109
  %".160" = getelementptr inbounds {i32, i1}, {i32, i1}* %".156", i32 0, i32 0 , !dbg !109
  %".161" = load i32, i32* %".160", !dbg !109
  store {i32, i1} zeroinitializer, {i32, i1}* %".162"
  store {i32, i1} %".155", {i32, i1}* %".162", !dbg !109
  %".166" = getelementptr inbounds {i32, i1}, {i32, i1}* %".162", i32 0, i32 1 , !dbg !109
  %".167" = load i1, i1* %".166", !dbg !109
  %".169" = load i32, i32* %"$phi128.1", !dbg !109
  store i32 %".161", i32* %"$phi128.1", !dbg !109
  br i1 %".167", label %"B128", label %"B226", !dbg !109
}

declare void @"llvm.dbg.declare"(metadata %".1", metadata %".2", metadata %".3")

declare i32 @"llvm.nvvm.read.ptx.sreg.tid.x"()

declare i32 @"llvm.nvvm.read.ptx.sreg.ntid.x"()

declare i32 @"llvm.nvvm.read.ptx.sreg.ctaid.x"()

declare float @"__nv_sqrtf"(float %".1")

!nvvmir.version = !{ !0 }
!llvm.dbg.cu = !{ !2 }
!llvm.module.flags = !{ !119, !120 }
!0 = !{ i32 2, i32 0, i32 3, i32 1 }
!1 = !DIFile(directory: "/project", filename: "smooth.py")
!2 = distinct !DICompileUnit(emissionKind: DebugDirectivesOnly, file: !1, isOptimized: true, language: DW_LANG_C_plus_plus, producer: "clang (Numba)", runtimeVersion: 0)
!3 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i8", size: 8)
!4 = !DIDerivedType(baseType: !3, size: 64, tag: DW_TAG_pointer_type)
!5 = !DIDerivedType(baseType: !4, size: 64, tag: DW_TAG_pointer_type)
!6 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i8", size: 8)
!7 = !DIDerivedType(baseType: !6, size: 64, tag: DW_TAG_pointer_type)
!8 = !DIDerivedType(baseType: !7, name: "meminfo", offset: 0, size: 64, tag: DW_TAG_member)
!9 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i8", size: 8)
!10 = !DIDerivedType(baseType: !9, size: 64, tag: DW_TAG_pointer_type)
!11 = !DIDerivedType(baseType: !10, name: "parent", offset: 64, size: 64, tag: DW_TAG_member)
!12 = !DIBasicType(encoding: DW_ATE_signed, name: "int64", size: 64)
!13 = !DIDerivedType(baseType: !12, name: "nitems", offset: 128, size: 64, tag: DW_TAG_member)
!14 = !DIBasicType(encoding: DW_ATE_signed, name: "int64", size: 64)
!15 = !DIDerivedType(baseType: !14, name: "itemsize", offset: 192, size: 64, tag: DW_TAG_member)
!16 = !DIBasicType(encoding: DW_ATE_float, name: "float32", size: 32)
!17 = !DIDerivedType(baseType: !16, size: 64, tag: DW_TAG_pointer_type)
!18 = !DIDerivedType(baseType: !17, name: "data", offset: 256, size: 64, tag: DW_TAG_member)
!19 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i64", size: 64)
!20 = !DISubrange(count: 1)
!21 = !{ !20 }
!22 = !DICompositeType(baseType: !19, elements: !21, identifier: "[1 x i64]", name: "UniTuple(int64 x 1) ([1 x i64])", size: 64, tag: DW_TAG_array_type)
!23 = !DIDerivedType(baseType: !22, name: "shape", offset: 320, size: 64, tag: DW_TAG_member)
!24 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i64", size: 64)
!25 = !DICompositeType(baseType: !24, elements: !21, identifier: "[1 x i64]", name: "UniTuple(int64 x 1) ([1 x i64])", size: 64, tag: DW_TAG_array_type)
!26 = !DIDerivedType(baseType: !25, name: "strides", offset: 384, size: 64, tag: DW_TAG_member)
!27 = !{ !8, !11, !13, !15, !18, !23, !26 }
!28 = distinct !DICompositeType(elements: !27, identifier: "{i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}", name: "array(float32, 1d, C) ({i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]})", size: 448, tag: DW_TAG_structure_type)
!29 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i8", size: 8)
!30 = !DIDerivedType(baseType: !29, size: 64, tag: DW_TAG_pointer_type)
!31 = !DIDerivedType(baseType: !30, name: "meminfo", offset: 0, size: 64, tag: DW_TAG_member)
!32 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i8", size: 8)
!33 = !DIDerivedType(baseType: !32, size: 64, tag: DW_TAG_pointer_type)
!34 = !DIDerivedType(baseType: !33, name: "parent", offset: 64, size: 64, tag: DW_TAG_member)
!35 = !DIBasicType(encoding: DW_ATE_signed, name: "int64", size: 64)
!36 = !DIDerivedType(baseType: !35, name: "nitems", offset: 128, size: 64, tag: DW_TAG_member)
!37 = !DIBasicType(encoding: DW_ATE_signed, name: "int64", size: 64)
!38 = !DIDerivedType(baseType: !37, name: "itemsize", offset: 192, size: 64, tag: DW_TAG_member)
!39 = !DIBasicType(encoding: DW_ATE_float, name: "float32", size: 32)
!40 = !DIDerivedType(baseType: !39, size: 64, tag: DW_TAG_pointer_type)
!41 = !DIDerivedType(baseType: !40, name: "data", offset: 256, size: 64, tag: DW_TAG_member)
!42 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i64", size: 64)
!43 = !DICompositeType(baseType: !42, elements: !21, identifier: "[1 x i64]", name: "UniTuple(int64 x 1) ([1 x i64])", size: 64, tag: DW_TAG_array_type)
!44 = !DIDerivedType(baseType: !43, name: "shape", offset: 320, size: 64, tag: DW_TAG_member)
!45 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i64", size: 64)
!46 = !DICompositeType(baseType: !45, elements: !21, identifier: "[1 x i64]", name: "UniTuple(int64 x 1) ([1 x i64])", size: 64, tag: DW_TAG_array_type)
!47 = !DIDerivedType(baseType: !46, name: "strides", offset: 384, size: 64, tag: DW_TAG_member)
!48 = !{ !31, !34, !36, !38, !41, !44, !47 }
!49 = distinct !DICompositeType(elements: !48, identifier: "{i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}", name: "array(float32, 1d, C) ({i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]})", size: 448, tag: DW_TAG_structure_type)
!50 = !DIBasicType(encoding: DW_ATE_signed, name: "int32", size: 32)
!51 = !{ !5, !28, !49, !50 }
!52 = !DISubroutineType(types: !51)
!53 = distinct !DISubprogram(file: !1, isDefinition: true, isLocal: false, isOptimized: true, line: 13, linkageName: "_ZN8__main__6smoothB2v1B106cw51cXTLSUwv1sCUt9Ww0FEw09RRwGKFLShxAWVgiQXKRwodW3DAA8MfLSlAVSJSHZIAakqCSSB5xLZaHRbe6lYK0HhTB0oCeca1mgA_3dE5ArrayIfLi1E1C7mutable7alignedE5ArrayIfLi1E1C7mutable7alignedEi", name: "smooth", scope: !1, scopeLine: 13, type: !52, unit: !2)
!54 = !DILocation(column: 1, line: 13, scope: !53)
!55 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i8", size: 8)
!56 = !DIDerivedType(baseType: !55, size: 64, tag: DW_TAG_pointer_type)
!57 = !DIDerivedType(baseType: !56, name: "meminfo", offset: 0, size: 64, tag: DW_TAG_member)
!58 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i8", size: 8)
!59 = !DIDerivedType(baseType: !58, size: 64, tag: DW_TAG_pointer_type)
!60 = !DIDerivedType(baseType: !59, name: "parent", offset: 64, size: 64, tag: DW_TAG_member)
!61 = !DIBasicType(encoding: DW_ATE_signed, name: "int64", size: 64)
!62 = !DIDerivedType(baseType: !61, name: "nitems", offset: 128, size: 64, tag: DW_TAG_member)
!63 = !DIBasicType(encoding: DW_ATE_signed, name: "int64", size: 64)
!64 = !DIDerivedType(baseType: !63, name: "itemsize", offset: 192, size: 64, tag: DW_TAG_member)
!65 = !DIBasicType(encoding: DW_ATE_float, name: "float32", size: 32)
!66 = !DIDerivedType(baseType: !65, size: 64, tag: DW_TAG_pointer_type)
!67 = !DIDerivedType(baseType: !66, name: "data", offset: 256, size: 64, tag: DW_TAG_member)
!68 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i64", size: 64)
!69 = !DICompositeType(baseType: !68, elements: !21, identifier: "[1 x i64]", name: "UniTuple(int64 x 1) ([1 x i64])", size: 64, tag: DW_TAG_array_type)
!70 = !DIDerivedType(baseType: !69, name: "shape", offset: 320, size: 64, tag: DW_TAG_member)
!71 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i64", size: 64)
!72 = !DICompositeType(baseType: !71, elements: !21, identifier: "[1 x i64]", name: "UniTuple(int64 x 1) ([1 x i64])", size: 64, tag: DW_TAG_array_type)
!73 = !DIDerivedType(baseType: !72, name: "strides", offset: 384, size: 64, tag: DW_TAG_member)
!74 = !{ !57, !60, !62, !64, !67, !70, !73 }
!75 = distinct !DICompositeType(elements: !74, identifier: "{i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}", name: "array(float32, 1d, C) ({i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]})", size: 448, tag: DW_TAG_structure_type)
!76 = !DILocalVariable(arg: 1, file: !1, line: 13, name: "source", scope: !53, type: !75)
!77 = !DIExpression()
!78 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i8", size: 8)
!79 = !DIDerivedType(baseType: !78, size: 64, tag: DW_TAG_pointer_type)
!80 = !DIDerivedType(baseType: !79, name: "meminfo", offset: 0, size: 64, tag: DW_TAG_member)
!81 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i8", size: 8)
!82 = !DIDerivedType(baseType: !81, size: 64, tag: DW_TAG_pointer_type)
!83 = !DIDerivedType(baseType: !82, name: "parent", offset: 64, size: 64, tag: DW_TAG_member)
!84 = !DIBasicType(encoding: DW_ATE_signed, name: "int64", size: 64)
!85 = !DIDerivedType(baseType: !84, name: "nitems", offset: 128, size: 64, tag: DW_TAG_member)
!86 = !DIBasicType(encoding: DW_ATE_signed, name: "int64", size: 64)
!87 = !DIDerivedType(baseType: !86, name: "itemsize", offset: 192, size: 64, tag: DW_TAG_member)
!88 = !DIBasicType(encoding: DW_ATE_float, name: "float32", size: 32)
!89 = !DIDerivedType(baseType: !88, size: 64, tag: DW_TAG_pointer_type)
!90 = !DIDerivedType(baseType: !89, name: "data", offset: 256, size: 64, tag: DW_TAG_member)
!91 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i64", size: 64)
!92 = !DICompositeType(baseType: !91, elements: !21, identifier: "[1 x i64]", name: "UniTuple(int64 x 1) ([1 x i64])", size: 64, tag: DW_TAG_array_type)
!93 = !DIDerivedType(baseType: !92, name: "shape", offset: 320, size: 64, tag: DW_TAG_member)
!94 = !DIBasicType(encoding: DW_ATE_unsigned, name: "i64", size: 64)
!95 = !DICompositeType(baseType: !94, elements: !21, identifier: "[1 x i64]", name: "UniTuple(int64 x 1) ([1 x i64])", size: 64, tag: DW_TAG_array_type)
!96 = !DIDerivedType(baseType: !95, name: "strides", offset: 384, size: 64, tag: DW_TAG_member)
!97 = !{ !80, !83, !85, !87, !90, !93, !96 }
!98 = distinct !DICompositeType(elements: !97, identifier: "{i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]}", name: "array(float32, 1d, C) ({i8*, i8*, i64, i64, float*, [1 x i64], [1 x i64]})", size: 448, tag: DW_TAG_structure_type)
!99 = !DILocalVariable(arg: 2, file: !1, line: 13, name: "out", scope: !53, type: !98)
!100 = !DIBasicType(encoding: DW_ATE_signed, name: "int32", size: 32)
!101 = !DILocalVariable(arg: 3, file: !1, line: 13, name: "width", scope: !53, type: !100)
!102 = !DILocation(column: 1, line: 14, scope: !53)
!103 = !DIBasicType(encoding: DW_ATE_signed, name: "int64", size: 64)
!104 = !DILocalVariable(arg: 0, file: !1, line: 14, name: "i", scope: !53, type: !103)
!105 = !DILocation(column: 1, line: 15, scope: !53)
!106 = !DILocation(column: 1, line: 16, scope: !53)
!107 = !DIBasicType(encoding: DW_ATE_float, name: "float32", size: 32)
!108 = !DILocalVariable(arg: 0, file: !1, line: 16, name: "total$2", scope: !53, type: !107)
!109 = !DILocation(column: 1, line: 17, scope: !53)
!110 = !{ !"branch_weights", i32 1, i32 99 }
!111 = !DILocation(column: 1, line: 19, scope: !53)
!112 = !DIBasicType(encoding: DW_ATE_float, name: "float32", size: 32)
!113 = !DILocalVariable(arg: 0, file: !1, line: 19, name: "total$3", scope: !53, type: !112)
!114 = !DIBasicType(encoding: DW_ATE_signed, name: "int32", size: 32)
!115 = !DILocalVariable(arg: 0, file: !1, line: 17, name: "j", scope: !53, type: !114)
!116 = !DILocation(column: 1, line: 18, scope: !53)
!117 = !{ i64 0, i64 9223372036854775807 }
!118 = !DILocation(column: 1, line: 20, scope: !53)
!119 = !{ i32 2, !"Dwarf Version", i32 4 }
!120 = !{ i32 2, !"Debug Info Version", i32 3 }