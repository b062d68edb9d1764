#pragma once

// `store` and `spin` are the two that the test double can run.
inline constexpr char kTestKernels[] = R"(.version 8.0
.target sm_75
.address_size 64
.visible .entry store(.param .u64 to, .param .u32 value) {
  .reg .b64 %to; .reg .b32 %value;
  ld.param.u64 %to, [to]; ld.param.u32 %value, [value]; st.u32 [%to], %value; ret;
}
.visible .entry spin(.param .u64 nanoseconds) {
  .reg .b64 %end, %now; .reg .pred %early;
  ld.param.u64 %end, [nanoseconds]; mov.u64 %now, %globaltimer; add.u64 %end, %end, %now;
again:
  mov.u64 %now, %globaltimer; setp.lt.u64 %early, %now, %end; @%early bra again; ret;
}
.visible .entry nothing() { ret; }
.visible .entry wide(.param .align 8 .b8 record[24]) { ret; }
)";
