#include "report/markup.hpp"

namespace rollcage::report {

const std::string_view kStyleSheet = R"(
:root {
  color-scheme: light dark;
  --page: #fff; --panel: #f5f6f8; --rule: #d8dce2; --ink: #1b1f26; --soft: #586170; --mark: #fdecec;
  --error: #c0272d; --warning: #966000; --repair: #1a7a45; --object: #1d62c9; --launch: #7d4fc4; --call: #9099a6;
  --culprit: #c2410c; --culprit-mark: #fff0e0;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #14171c; --panel: #1d2128; --rule: #363c47; --ink: #e4e7ec; --soft: #a0a9b8; --mark: #42232a;
    --error: #ff8080; --warning: #e8b04a; --repair: #5cc98b; --object: #6cabff; --launch: #bb9af7; --call: #6f7988;
    --culprit: #ffa257; --culprit-mark: #402a17;
  }
}
* { box-sizing: border-box; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.5 system-ui, sans-serif; }
main { max-width: 1120px; margin: auto; padding: 28px 20px 60px; overflow-wrap: anywhere; }
article + article, nav + article { margin-top: 44px; padding-top: 28px; border-top: 2px solid var(--rule); }
h1, h2 { margin: 6px 0 14px; font-size: 23px; line-height: 1.3; }
h3 { margin: 28px 0 8px; font-size: 16px; }
a { color: var(--object); }
p { margin: 8px 0; }
summary { margin: 10px 0 6px; color: var(--soft); cursor: pointer; }
.error { --tone: var(--error); } .warning { --tone: var(--warning); } .repair { --tone: var(--repair); }
.badge { padding: 1px 8px; border: 1px solid; border-radius: 4px; color: var(--tone); font-weight: 600; }
.soft, figcaption, .legend { color: var(--soft); font-size: 13px; }
.help { margin: 14px 0; padding: 9px 14px; border-left: 4px solid var(--tone); background: var(--panel); }
dl { display: grid; grid-template-columns: fit-content(30%) 1fr; gap: 3px 20px; margin: 0; }
dt { color: var(--soft); }
dd { margin: 0; white-space: pre-wrap; }
dd, pre, table, .badge, .timeline { font: 13px/22px ui-monospace, "DejaVu Sans Mono", monospace; }
figure { margin: 10px 0; }
pre { max-height: 560px; margin: 3px 0; padding: 6px 0; overflow: auto; border-radius: 6px; background: var(--panel); }
pre span { display: block; width: max-content; min-width: 100%; padding-right: 12px; }
pre span::before { content: attr(data-line); display: inline-block; width: 7ch; margin-right: 2ch; color: var(--soft); text-align: right; }
.marked { background: var(--mark); box-shadow: inset 3px 0 var(--error); }
.wide { overflow-x: auto; }
table { width: 100%; min-width: 760px; border-collapse: collapse; font-size: 12px; line-height: 18px; }
th { color: var(--soft); font-weight: 400; text-align: left; }
th, td { padding: 3px 8px; border-bottom: 1px solid var(--rule); vertical-align: top; }
th, td:nth-child(-n+2) { white-space: nowrap; }
td:nth-child(4) { overflow-wrap: normal; }
th:nth-child(3) { width: 46%; } th:nth-child(4) { width: 14%; } th:nth-child(5) { width: 26%; }
td em { color: var(--object); font-style: normal; font-weight: 700; white-space: nowrap; }
.timeline { display: block; width: 100%; min-width: 760px; font-size: 11px; }
.timeline text { fill: var(--soft); }
.timeline .strong { fill: var(--ink); }
.end { text-anchor: end; } .middle { text-anchor: middle; }
.lane { stroke: var(--rule); } .tie { stroke: var(--object); stroke-dasharray: 3 3; }
.call { --paint: var(--call); } .launch { --paint: var(--launch); } .object, .alive { --paint: var(--object); }
.bad { --paint: var(--error); } .flight { --paint: var(--warning); }
.line0 { --paint: #3b82d6; } .line1 { --paint: #e58a2b; } .line2 { --paint: #2fa37a; }
.line3 { --paint: #b469c9; } .line4 { --paint: #d9566b; } .line5 { --paint: #b3a529; }
.timeline rect, .timeline polygon { fill: var(--paint); }
.timeline .gone { fill: var(--mark); stroke: var(--error); stroke-dasharray: 4 3; }
.culprit { --paint: #ff9a3c; }
.legend .culprit { outline: 1px solid var(--ink); }
.timeline path.culprit { stroke: var(--culprit); }
.timeline rect.culprit { stroke: var(--ink); }
.timeline text.culprit, tr.culprit em { fill: var(--culprit); color: var(--culprit); font-weight: 700; }
tr.culprit { background: var(--culprit-mark); box-shadow: inset 3px 0 var(--culprit); }
.ranks { border-collapse: separate; border-spacing: 3px; table-layout: fixed; }
.ranks th, .ranks td { width: auto; border: 0; white-space: normal; overflow-wrap: normal; }
.ranks td { border-radius: 4px; background: color-mix(in srgb, var(--paint) 22%, var(--page)); box-shadow: inset 3px 0 var(--paint); }
.ranks td.not-made { background: none; box-shadow: inset 0 0 0 1px var(--rule); }
.agreed { --paint: var(--repair); } .held-up { --paint: var(--warning); } .at-fault { --paint: var(--error); }
td.at-fault { font-weight: 700; }
.legend i { display: inline-block; width: 9px; height: 11px; margin: 0 5px 0 14px; border-radius: 2px; background: var(--paint); }
)";

}  // namespace rollcage::report
