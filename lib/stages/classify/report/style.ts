import { COLOURS } from "../../../report/chart.ts";
import { Markup } from "../../../report/html.ts";

/** The labelling page's CSS, which extends the shared style of all reports. */
export const STYLE: Markup = new Markup(`<style>
body { max-width: none; height: 100vh; margin: 0; padding: 0; font-size: 14px; display: grid;
  grid-template: auto auto minmax(0, 1fr) / auto minmax(0, 1fr) }
h1 { grid-area: 1 / 1; font-size: .85rem; margin: 0; padding: .5rem 1rem; contain: inline-size; align-content: center }
h1, #toolbar { background: #f3f5f7; border-bottom: 1px solid #d5d9de }
#toolbar { display: flex; flex-wrap: wrap; white-space: nowrap; gap: .6rem; align-items: center; padding: .45rem 1rem }
#counts { flex: 1; color: #535b65 } progress { width: 9rem; accent-color: ${COLOURS.green} }
body > footer { display: none }
#status { grid-column: 1 / -1; font-size: .8rem; border-bottom: 1px solid #d5d9de; overflow-wrap: anywhere }
#status p { margin: 0; padding: .1rem 1rem; line-height: 1.4rem } #conflict { background: #fdf0d0 }
#status button { font: inherit; line-height: 1.1rem; padding: 0 .4rem; cursor: pointer }
#toolbar button, #labels button { font: inherit; color: inherit; background: #fff; border: 1px solid #c3c9d0; border-radius: 6px;
  padding: .25rem .7rem; cursor: pointer }
#toolbar button:hover, #labels button:hover { border-color: var(--colour, ${COLOURS.ours}) }
#toolbar #save.changed { background: ${COLOURS.ours}; border-color: ${COLOURS.ours}; color: #fff }
.signal { --colour: #00795a } .noise { --colour: #b84a00 } .unknown { --colour: #626b75 }
kbd { font: 600 .72rem ui-monospace, monospace; border: 1px solid #c3c9d0; border-radius: 4px; padding: 0 .3em }

#overview { overflow-y: auto; border-right: 1px solid #d5d9de; position: relative }
#overview table { margin: 0; border-collapse: separate; border-spacing: 0; font-size: .8rem }
#overview th { position: sticky; top: 0; background: #fff; padding: .4rem .45rem; white-space: nowrap }
#overview td { padding: 2px .45rem; height: 44px; cursor: pointer }
#overview :is(th, td):first-child { padding-left: 1rem } #overview :is(th, td):nth-child(3) { text-align: left }
#overview :is(th, td):last-child { text-align: right }
#overview canvas { display: block; width: 44px; height: 44px; object-fit: contain; background: #000; border-radius: 4px }
#rows tr:hover { background: #f3f5f7 } #rows tr[aria-current] { background: #dcecf7; box-shadow: inset 3px 0 ${COLOURS.ours} }
.metric { --bar: #c3c9d0; background: linear-gradient(to left, var(--bar) var(--fraction), #0000 0) right .45rem bottom 9px / calc(100% - .9rem) 3px no-repeat }
.metric.marked { --bar: ${COLOURS.melodic}; color: #b84a00; font-weight: 600 }
.tag { display: block; width: 5.2rem; padding: 0 .4rem; border: 1px dashed; border-radius: 1rem; color: var(--colour);
  text-align: center; overflow: hidden; text-overflow: ellipsis }
.tag.labelled { background: var(--colour); border: 1px solid var(--colour); color: #fff }

main { overflow-y: auto; padding: .4rem 1rem }
#component { display: flex; flex-direction: column } #component:has(#viewer) { height: 100%; min-height: 470px; max-height: 1000px }
#name { font: inherit; width: 12rem; flex: none; padding: 0 .4rem; border: 1px solid #c3c9d0; border-radius: 6px }
main > * { max-width: 1400px } #heading { display: flex; gap: 1rem; align-items: baseline; min-height: 1.7rem }
#number { border: 0; margin: 0; padding: 0; white-space: nowrap } #reason { font-size: .8rem; color: #535b65; white-space: nowrap; overflow: hidden; text-overflow: ellipsis }
#labels { display: flex; flex-wrap: wrap; gap: .3rem; margin: .2rem 0 .4rem; font-size: .78rem }
#labels button { padding: .05rem .4rem } #labels kbd { margin-right: .4em; color: var(--colour); background: #fff }
#labels button.suggested { border: 1px dashed var(--colour); color: var(--colour) }
#labels button[aria-pressed=true] { background: var(--colour); border: 1px solid var(--colour); color: #fff }
#viewer { background: #000; color: #c3c9d0; border-radius: 8px; padding: .5rem .7rem; font-size: .8rem; user-select: none;
  flex: 1; min-height: 0; display: flex; flex-direction: column }
#plane-area { flex: 1; container-type: size; align-content: center }
#planes { display: flex; gap: .6rem; align-items: center; width: min(100cqw, 100cqh * var(--aspect)); margin: auto }
#planes small { position: absolute; bottom: 0; left: 0; padding: 0 2px; background: #000a; pointer-events: none }
#planes div { flex-basis: 0; min-width: 0; position: relative }
#planes canvas { display: block; width: 100%; cursor: crosshair; touch-action: none }
#planes span { position: absolute; top: 0; left: 2px; color: #8a939d; pointer-events: none } #planes span + span { left: auto; right: 2px }
#strip { display: flex; justify-content: center; gap: 2px; margin: .2rem 0; text-align: center; line-height: 1.2 }
#strip div { flex: 0 1 9vh; min-width: 0 } #strip canvas { display: block; width: 100%; cursor: pointer }
#controls { display: flex; flex-wrap: wrap; gap: 0 .9rem; align-items: center; font-variant-numeric: tabular-nums }
#controls label, #colour-bar { display: flex; gap: .3rem; align-items: center } #cursor { margin-left: auto; min-width: 13.5rem; text-align: right }
#peak { font: inherit; color: inherit; background: none; border: 0; padding: 0; text-decoration: underline dotted; cursor: pointer }
#controls input { width: 5rem; accent-color: ${COLOURS.gold} } #controls select { font: inherit; background: #1b1f24; color: inherit; border: 0 }
#colour-bar i { width: 2.2rem; height: .7rem }
#colour-bar .negative { background: linear-gradient(to left, #0028ff, #0ff) } #colour-bar .positive { background: linear-gradient(to right, #ff2800, #ff0) }
#charts { display: grid; grid-template-columns: 5fr 3fr; gap: 1rem; margin-top: .3rem }
#charts figure { display: flex; flex-direction: column; min-width: 0; height: max(170px, 22vh) } #charts figcaption { margin: 0 }
#charts svg { flex: 2 1 0; min-height: 0; overflow: visible } #charts #motion { flex-grow: 2 }
#charts text { font-size: 11px; fill: #535b65 } .grid { stroke: #e6e9ec } .line { fill: none; stroke: ${COLOURS.ours}; stroke-width: 1.2; stroke-linejoin: round }
.motion { fill: ${COLOURS.gold} } .power { fill: ${COLOURS.ours}55; stroke: ${COLOURS.ours}; stroke-linejoin: round }
.boundary { stroke: ${COLOURS.ink}; stroke-dasharray: 4 3 } .outlier { stroke: ${COLOURS.melodic}66; stroke-width: 3 }
#message p { position: fixed; top: 3.2rem; right: 1rem; max-width: 32rem; margin: 0; padding: .6rem .9rem; border-radius: 6px;
  background: #fff; box-shadow: 0 2px 14px #0006; pointer-events: none; animation: fade .5s 8s forwards }
#message { position: absolute } @keyframes fade { to { opacity: 0 } }
@media (min-width: 1001px) and (max-height: 800px) {
  #viewer { display: grid; grid-template: minmax(0, 1fr) auto / minmax(0, 1fr) 28%; column-gap: .6rem } #controls { grid-column: 1 / -1 }
  #strip { display: grid; grid-template: repeat(3, minmax(0, 1fr)) / repeat(4, minmax(0, 1fr)) }
  #strip div { display: flex; flex-direction: column } #strip canvas { min-height: 0; object-fit: contain }
}
@media (max-width: 1000px) {
  body { display: flex; flex-direction: column; height: auto }
  #component:has(#viewer) { height: auto; max-height: none } #plane-area { flex: 0 0 32vw }
  #overview { order: 1; max-height: 70vh } #charts { grid-template-columns: 1fr }
}
</style>`);
