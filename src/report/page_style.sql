
CREATE FUNCTION winnow._page_style() RETURNS text LANGUAGE sql IMMUTABLE RETURN $css$
:root { color-scheme: light dark; --page: #f3f4f6; --paper: #fff; --ink: #18212f; --soft: #586374; --line: #e1e4ea; --well: #f5f6f8;
  --good: #17744a; --warn: #a35a00; --bad: #b3261e; --read: #3c5a86; --removed: #8e9aab; --loaded: #2c9463; --rejected: #e08a1e; }
@media screen and (prefers-color-scheme: dark) {
  :root { --page: #0f1319; --paper: #181d26; --ink: #e5e9f0; --soft: #9ca7b8; --line: #2c3441; --well: #212834;
    --good: #62cf98; --warn: #f2b45e; --bad: #ff8f86; --read: #7fa3d8; --removed: #6f7c8f; --loaded: #3fae79; --rejected: #e39a3b; }
}
* { box-sizing: border-box; print-color-adjust: exact; -webkit-print-color-adjust: exact; }
body { margin: 0; background: var(--page); color: var(--ink); font: 15px/1.45 Inter, system-ui, "Segoe UI", Helvetica, Arial, sans-serif;
  overflow-wrap: break-word; }
main { max-width: 62rem; margin: 1.5rem auto; padding: 2.5rem 3rem; background: var(--paper); border: 1px solid var(--line); border-radius: 10px; }
h1 { margin: .15rem 0 0; font-size: 2rem; line-height: 1.2; letter-spacing: -.02em; }
h2 { margin: 0 0 .5rem; font-size: 1.15rem; letter-spacing: -.01em; }
section { margin-top: 2.4rem; }
p { margin: 0; }
a { color: inherit; text-decoration-color: var(--removed); text-underline-offset: .2em; }
small { display: block; color: var(--soft); font-size: .84rem; font-weight: 400; }
code, #cover td:last-child { font: .8rem/1.7 ui-monospace, Menlo, Consolas, monospace; overflow-wrap: anywhere; }
data { font-variant-numeric: tabular-nums; }
.good { --tone: var(--good); --bar: var(--loaded); }
.warn { --tone: var(--warn); --bar: var(--rejected); }
.bad { --tone: var(--bad); --bar: var(--bad); }
.over { color: var(--tone, var(--soft)); font-size: .76rem; font-weight: 600; letter-spacing: .06em; text-transform: uppercase; }
.lead, .aside { margin: -.2rem 0 .5rem; color: var(--soft); }
.aside, header .lead { margin: .4rem 0 0; }
#verdict { margin-top: 1.1rem; padding: 1.1rem 1.4rem; border-left: 5px solid var(--bar); border-radius: 6px;
  background: var(--well); background: color-mix(in srgb, var(--bar) 9%, var(--paper)); }
.sentence { margin-top: .25rem; font-size: 1.3rem; font-weight: 500; line-height: 1.35; }
.cause { margin-top: .6rem; white-space: pre-line; }
.figures { display: grid; grid-template-columns: repeat(4, 1fr); gap: .75rem; margin-top: .75rem; }
.figures div { padding: .7rem 1rem; border: 1px solid var(--line); border-radius: 6px; color: var(--soft); }
.figures b { display: block; color: var(--tone, var(--ink)); font-size: 1.6rem; font-weight: 600; letter-spacing: -.02em; }
#notes { margin-top: 1.6rem; }
ul { margin: 0; padding-left: 1.2rem; }
li::marker { color: var(--rejected); }
figure { display: grid; grid-template-columns: fit-content(38%) 1fr auto; gap: .35rem 1rem; align-items: center; align-content: start; margin: .8rem 0 0; }
figcaption { grid-column: 1 / -1; padding-bottom: .25rem; border-bottom: 1px solid var(--line); font-weight: 600; }
.step { display: contents; }
.step > span { min-width: 0; }
figcaption small, .step small { display: inline; margin-left: .4em; }
.step b { font-weight: 400; text-align: right; }
.step.read > *, .step.loaded > * { font-weight: 600; }
.track { position: relative; height: 1.45rem; border-radius: 3px; background: var(--well); }
.track span { position: absolute; top: 0; bottom: 0; min-width: 3px; border-radius: 3px; background: var(--removed); }
.read .track span, .added .track span { background: var(--read); }
.rejected .track span { background: var(--rejected); }
.loaded .track span, .unchanged .track span { background: var(--loaded); }
.unchanged .track span, .added .track span { opacity: .55; }
.lost .track span { background: var(--bad); }
.charts { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(19rem, 100%), 1fr)); gap: .6rem 2.5rem; margin-top: 1rem; font-size: .9rem; }
.charts figure { grid-template-columns: 42% 1fr auto; column-gap: .6rem; }
.charts .track { height: 1rem; }
h3 { margin: 1rem 0 .4rem; font-size: 1rem; }
h3 small { display: inline; margin-left: .4em; }
.feed { display: flex; gap: 2px; height: 7rem; margin-bottom: .6rem; border-bottom: 1px solid var(--soft); break-inside: avoid; }
.feed div { flex: 1; max-width: 2.5rem; display: flex; flex-direction: column-reverse; }
.feed span { min-height: 1px; }
.feed .cut { mask-image: linear-gradient(transparent, #000 40%); }
.feed .odd { box-shadow: 0 4px 0 var(--bad); }
.legend span { display: inline-block; width: .7rem; height: .7rem; margin: 0 .3rem 0 .6rem; border-radius: 2px; }
.legend span:first-child { margin-left: 0; }
#feed .inserted { background: var(--loaded); }
#feed .updated { background: var(--read); }
#feed .removed { background: var(--removed); }
#feed .rejected { background: var(--rejected); }
table { width: 100%; border-collapse: collapse; }
th, td { padding: .5rem .6rem; border-bottom: 1px solid var(--line); text-align: left; vertical-align: top; }
th:first-child, td:first-child { padding-left: 0; }
th:last-child, td:last-child { padding-right: 0; }
thead th { color: var(--soft); font-size: .78rem; font-weight: 600; vertical-align: bottom; }
td:not(.n) { overflow-wrap: anywhere; min-width: 4.5rem; }
#totals td:first-child { min-width: 8rem; }
#totals td.n:last-child, .this td { font-weight: 600; }
#totals table { font-size: .92rem; }
#samples td:first-child { min-width: 3.5rem; color: var(--soft); }
#reasons td.n, #causes td.n, #trend td.n:has(.meter), #targets td.n:has(.meter) { width: 10.5rem; }
#corrections td:first-child { width: 30%; }
#corrections td[data-label=By] { min-width: 10.5rem; }
#targets td { padding-block: .3rem; }
.n { text-align: right; }
.n data { white-space: nowrap; }
.group th { padding-top: 1.1rem; border-bottom-color: var(--removed); font-weight: 600; }
mark { padding: .05rem .5rem; border: 1px solid; border-radius: 1rem; background: none; color: var(--tone, var(--soft));
  font-size: .76rem; font-weight: 500; display: inline-block; }
.meter { display: block; height: 5px; margin: .2rem 0; border-radius: 3px; background: var(--well); }
.meter span { display: block; height: 100%; border-radius: 3px; background: var(--bar, var(--read)); }
.field { display: inline-block; margin-right: .8rem; font-size: .9rem; white-space: pre-wrap; }
.field i, em { color: var(--soft); font-size: .8rem; }
.field i { font-style: normal; }
del, ins { padding: 0 .2rem; border-radius: 3px; text-decoration: none; }
del { background: color-mix(in srgb, var(--bad) 14%, transparent); }
ins { background: color-mix(in srgb, var(--loaded) 20%, transparent); }
summary { margin-top: .8rem; color: var(--read); font-weight: 500; cursor: pointer; }
dl { display: grid; grid-template-columns: 7.5rem minmax(0, 1fr); gap: .3rem 1rem; margin: .8rem 0 1.2rem; }
dt { color: var(--soft); }
dd { margin: 0; }
.sign { display: grid; grid-template-columns: 2fr 2fr 1fr; gap: 1.5rem; margin-top: 4rem; color: var(--soft); font-size: .84rem; }
.sign span { padding-top: .3rem; border-top: 1px solid var(--soft); }
footer { margin-top: 2.5rem; color: var(--soft); font-size: .78rem; }
@media screen and (max-width: 760px) {
  main { margin: 0; padding: 1.25rem 1rem; border: 0; border-radius: 0; }
  h1 { font-size: 1.6rem; }
  #verdict { padding: .9rem 1rem; }
  .sentence { font-size: 1.12rem; }
  .figures { grid-template-columns: 1fr 1fr; gap: .5rem; }
  .figures b { font-size: 1.35rem; }
  figure { column-gap: .6rem; font-size: .9rem; }
  thead { display: none; }
  table, tbody { display: block; }
  tr { display: flex; flex-wrap: wrap; gap: .25rem 1.2rem; padding: .6rem 0; border-bottom: 1px solid var(--line); }
  tr.group { padding: 0 0 .4rem; border-bottom-color: var(--removed); }
  th, td, td.n { padding: 0; border: 0; text-align: left; max-width: 100%; }
  td:first-child { flex: 100%; }
  td:empty { display: none; }
  :is(#reasons, #warnings, #standing) tr { flex-wrap: nowrap; }
  :is(#reasons, #warnings, #standing) td.n { flex: 0 0 4.5rem; width: auto; font-weight: 600; text-align: right; }
  :is(#reasons, #warnings, #standing) td.n::before { display: none; }
  #corrections td:first-child, #trend td.n:has(.meter), #targets td.n:has(.meter) { width: auto; min-width: 5rem; }
  header .over { font-size: .68rem; letter-spacing: .03em; }
  td + td::before, #samples td:first-child::before { content: attr(data-label); display: block; color: var(--soft); font: 400 .72rem/1.5 Inter, system-ui, sans-serif; }
  #samples td:first-child::before { display: inline; margin-right: .3em; font: inherit; }
  #samples td + td::before { display: none; }
}
@page { margin: 16mm 14mm;
  @bottom-right { content: "Page " counter(page) " of " counter(pages); color: #586374; font: 8pt Inter, system-ui, sans-serif; } }
@media print {
  body { background: none; font-size: 9.5pt; }
  :root { color-scheme: light; font-size: 10pt; }
  main { max-width: none; margin: 0; padding: 0; border: 0; }
  section { margin-top: 1.8rem; }
  h2, .lead, .group, figcaption { break-after: avoid; }
  tr, figure, dl, .sign, #verdict, #trend, #standing { break-inside: avoid; }
  .sign { break-before: avoid; padding-top: 4rem; margin-top: 0; }
  a { text-decoration: none; }
  th, td { padding-block: .25rem; }
  .group th { padding-top: .7rem; }
  :is(#cover, #targets, #rules) td small { display: inline; margin-left: .5em; }
  summary, #waterfall details { display: none; }
  details::details-content { content-visibility: visible; }
}
$css$;
