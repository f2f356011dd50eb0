export interface Member {
  readonly name: string;
  readonly type: string;
  readonly isOptional?: boolean;
}

/** Returns an object type that accepts no other members, unless `isOpen`. */
export function formatObjectType(members: readonly Member[], isOpen = false): string {
  const lines = members.map(({ name, type, isOptional }) => {
    const key = /^[a-z_]\w*$/i.test(name) ? name : JSON.stringify(name);
    return `${key}${isOptional ? '?' : ''}: ${type};`;
  });
  if (isOpen) lines.push('[name: string]: Kiwi.Input | undefined;');
  // TypeScript does not check the members of a literal against an empty type.
  if (lines.length === 0) return '{ [name: string]: never }';
  return `{\n  ${lines.join('\n').replaceAll('\n', '\n  ')}\n}`;
}
