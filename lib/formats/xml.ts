import { SaxesParser } from "saxes";
import { BoldrankError } from "../errors.ts";

export type Attributes = Readonly<Record<string, string | undefined>>;

/** An element that has just closed. */
export interface XmlElement {
  readonly name: string;
  readonly attributes: Attributes;
  /** The text directly inside the element, excluding that of its children. */
  text: string;
  /** The document offset at which the content starts. `end` is the offset after the closing tag. */
  readonly start: number;
  end: number;
}

// GIFTI and CIFTI need a depth of 7.
const MAX_DEPTH = 32;

/**
 * Creates a streaming parser that builds no tree. `onClose` receives each element and its ancestors, outermost first.
 */
export function createXmlReader(
  path: string,
  onClose: (element: XmlElement, parents: readonly XmlElement[]) => void,
): { write(text: string): unknown; close(): unknown; readonly open: readonly XmlElement[] } {
  const parser = new SaxesParser(), open: XmlElement[] = [];
  const addText = (text: string): void => void (open.length > 0 && (open.at(-1)!.text += text));
  parser.on("opentag", ({ name, attributes }) => {
    if (open.length === MAX_DEPTH) {
      throw new BoldrankError("PAST_LIMIT", `nests its XML past the limit of ${MAX_DEPTH} levels.`, path);
    }
    open.push({ name, attributes, text: "", start: parser.position, end: parser.position });
  });
  parser.on("text", addText);
  parser.on("cdata", addText);
  parser.on("closetag", () => onClose(Object.assign(open.pop()!, { end: parser.position }), open));
  parser.on("error", ({ message }) => {
    throw createDamagedFileError(path, `its XML is truncated or malformed, at ${message.replace(/\.$/, "")}`);
  });
  return { write: (text) => parser.write(text), close: () => parser.close(), open };
}

export function createDamagedFileError(path: string, cause: string): BoldrankError {
  return new BoldrankError("IMAGE_DAMAGED", `is damaged: ${cause.replace(/\s+/g, " ")}.`, path);
}
