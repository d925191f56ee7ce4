import { VERSION } from "../version.ts";
import { filterActionableWarnings, type Warning } from "../warnings.ts";

/** HTML that is inserted verbatim. Any other content is escaped. */
export class Markup {
  constructor(readonly text: string) {}
}

export type Content = Markup | string | number | false | undefined | readonly Content[];

function renderContent(content: Content): string {
  if (content instanceof Markup) return content.text;
  if (Array.isArray(content)) return content.map(renderContent).join("");
  return content === false || content === undefined
    ? ""
    : String(content).replace(/[&<>"']/g, (mark) => `&#${mark.charCodeAt(0)};`);
}

export function html(parts: TemplateStringsArray, ...contents: Content[]): Markup {
  return new Markup(parts.map((part, i) => part + renderContent(contents[i])).join(""));
}

const STYLE = new Markup(`
body { font: 15px/1.5 system-ui, sans-serif; color: #1b1f24; background: #fff; max-width: 1080px; margin: 2rem auto; padding: 0 1.25rem }
h1 { font-size: 1.3rem; margin: 0 0 .75rem; overflow-wrap: anywhere }
h2 { font-size: 1.05rem; margin: 1.75rem 0 .5rem; padding-bottom: .2rem; border-bottom: 1px solid #d5d9de }
.answer { font-size: 1.1rem; margin: .5rem 0 }
.note, figcaption, footer { color: #535b65; font-size: .85rem }
pre { background: #f3f5f7; padding: .6rem .8rem; margin: .5rem 0; border-radius: 4px; white-space: pre-wrap; overflow-wrap: anywhere; user-select: all }
.warning { border-left: 3px solid #e69f00; background: #fdf7ea; padding: .35rem .7rem; margin: .4rem 0; font-size: .9rem }
.figures { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(100%, 320px), 1fr)); gap: 1.1rem 1.5rem; margin-top: 1.25rem }
figure { margin: 0; break-inside: avoid } figure svg { width: 100%; height: auto }
figcaption { margin-top: .3rem } figure b { color: #1b1f24 } .double { grid-column: span 2 } .full { grid-column: 1 / -1 }
@media (max-width: 720px) { .double { grid-column: auto } }
.scroll { overflow-x: auto }
table { border-collapse: collapse; width: 100%; margin-top: 1rem; font-size: .85rem; font-variant-numeric: tabular-nums }
th, td { padding: .25rem .5rem; text-align: right; border-bottom: 1px solid #e6e9ec; white-space: nowrap }
th:is(:first-child, :last-child), td:is(:first-child, :last-child) { text-align: left; white-space: normal }
th button { all: unset; cursor: pointer } th button:focus-visible { outline: 2px solid #0072b2 }
th[aria-sort=ascending] button::after { content: " ▲" } th[aria-sort=descending] button::after { content: " ▼" }
nav { white-space: nowrap } nav:empty { display: none } body > nav { margin-bottom: .75rem } nav > * + * { margin-left: 1em }
.scroll th button { white-space: normal } td nav { font-size: .8rem } .scroll td:last-child { min-width: 7rem }
dl { display: grid; grid-template-columns: max-content 1fr; gap: .1rem .8rem } dt { font-weight: 600 } dd { margin: 0 }
.warning, td:last-child { overflow-wrap: break-word }
tr.flagged { background: #fdf1e7 } a { color: #0072b2 } footer { margin-top: 2rem }
`);

export interface PageLink {
  readonly text: string;
  /** A relative URL. Without it, `text` names the current page. */
  readonly href?: string;
}

/** Encodes a relative file path as a URL. */
export function encodePath(path: string): string {
  return path.split("/").map(encodeURIComponent).join("/");
}

export function renderLink({ text, href }: PageLink): Markup {
  return href === undefined ? html`<b>${text}</b>` : html`<a href="${href}">${text}</a>`;
}

export function renderNavigation(links: readonly PageLink[]): Markup {
  return html`<nav>${links.map(renderLink)}</nav>`;
}

/** Replaces the links of the navigation bar in `page`, if it has one. */
export function replaceNavigation(page: string, links: readonly PageLink[]): string {
  return page.replace(/<nav>.*?<\/nav>/, () => renderNavigation(links).text);
}

/**
 * Returns a self-contained page, whose content security policy blocks every request.
 *
 * @param links If given, the page gets a navigation bar below its title, even if they are empty.
 */
export function renderPage(title: string, body: Markup, links?: readonly PageLink[]): string {
  const policy = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; script-src 'unsafe-inline'";
  // deno-fmt-ignore
  return html`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="${policy}">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>${title}</title>
<style>${STYLE}</style>
<h1>${title}</h1>
${links && renderNavigation(links)}
${body}
<footer>Made by boldrank ${VERSION}.</footer>
</html>
`.text;
}

export function renderWarnings(warnings: readonly Warning[]): Markup[] {
  return filterActionableWarnings(warnings).map(({ Code, Message }) =>
    html`<p class="warning">${Message} <code>${Code}</code></p>`
  );
}

export function renderFigure(image: Markup, title: string, caption: string, width?: "double" | "full"): Markup {
  // deno-fmt-ignore
  return html`<figure class="${width}">${image}<figcaption><b>${title}</b> ${caption}</figcaption></figure>`;
}
