interface TreeNode {
  /** The node stands for the first `length` characters of `text`. */
  readonly text: string;
  readonly length: number;
  /** Whether those characters were added as a whole. */
  isEntry: boolean;
  /** By the code of the character at `length`. */
  children?: Map<number, TreeNode>;
}

/** A radix tree that ignores ASCII letter case. An operation's time depends on its text, and not on the entry count. */
export class PrefixTree {
  private readonly root: TreeNode = { text: '', length: 0, isEntry: false };

  add(text: string): void {
    let node = this.root;
    while (node.length < text.length) {
      const children = (node.children ??= new Map<number, TreeNode>());
      const code = getFoldedCode(text, node.length);
      let child = children.get(code);
      if (!child) return void children.set(code, { text, length: text.length, isEntry: true });
      const length = measureCommonPrefix(child, text, 0, node.length + 1);
      if (length < child.length) {
        child = { text, length, isEntry: false, children: new Map([[getFoldedCode(child.text, length), child]]) };
        children.set(code, child);
      }
      node = child;
    }
    node.isEntry = true;
  }

  /**
   * Calls `onEntry` with the length of each entry that is at `index` of `text`, shortest first. Returns the length of the
   * longest prefix of any entry that is there.
   */
  findEntries(text: string, index: number, onEntry: (length: number) => void): number {
    let node = this.root;
    while (index + node.length < text.length) {
      const child = node.children?.get(getFoldedCode(text, index + node.length));
      if (!child) break;
      const length = measureCommonPrefix(child, text, index, node.length + 1);
      if (length < child.length) return length;
      if (child.isEntry) onEntry(length);
      node = child;
    }
    return node.length;
  }
}

/** Compares `node` with `text` from `index`. Their first `equalLength` characters are known to be equal. */
function measureCommonPrefix(node: TreeNode, text: string, index: number, equalLength: number): number {
  const maxLength = Math.min(node.length, text.length - index);
  let length = equalLength;
  while (length < maxLength && getFoldedCode(node.text, length) === getFoldedCode(text, index + length)) length++;
  return length;
}

/** Returns the code of the character at `index`, with `A` to `Z` in lower case. */
function getFoldedCode(text: string, index: number): number {
  const code = text.charCodeAt(index);
  return code >= 0x41 && code <= 0x5a ? code + 0x20 : code;
}
