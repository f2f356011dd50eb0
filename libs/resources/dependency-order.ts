/** Sorts `items` so that each follows its dependencies. Calls `onCycle` with each item that closes a cycle. */
export function sortByDependencies<Item>(
  items: readonly Item[],
  getName: (item: Item) => string,
  listDependencyNames: (item: Item) => readonly string[],
  onCycle?: (item: Item, cycleNames: string[]) => void,
): Item[] {
  const itemsByName = new Map(items.map((item) => [getName(item), item]));
  const sortedItems = new Set<Item>();
  const visitItem = (item: Item, ancestorNames: readonly string[]): void => {
    if (sortedItems.has(item)) return;
    const path = [...ancestorNames, getName(item)];
    for (const name of listDependencyNames(item)) {
      if (path.includes(name)) onCycle?.(item, [...path.slice(path.indexOf(name)), name]);
      else if (itemsByName.has(name)) visitItem(itemsByName.get(name)!, path);
    }
    sortedItems.add(item);
  };
  for (const item of items) visitItem(item, []);
  return [...sortedItems];
}
