/** The steps of a plan, reduced to their edges. */
type Graph = readonly { readonly dependencyIndexes: readonly number[] }[];

/** Returns, for each step, the indexes of the steps that depend on it directly. */
export function computeDependents(graph: Graph): number[][] {
  const dependents = graph.map((): number[] => []);
  graph.forEach(({ dependencyIndexes }, stepIndex) => {
    for (const dependencyIndex of dependencyIndexes) dependents[dependencyIndex]!.push(stepIndex);
  });
  // `push` allocates capacity for 16 more elements, and these arrays live as long as their saga.
  return dependents.map((stepIndexes) => stepIndexes.slice());
}

/** Groups the steps by the length of their longest dependency chain. Omits steps that are in or after a cycle. */
export function computeDependencyLevels(graph: Graph): number[][] {
  const dependents = computeDependents(graph);
  const unmetCounts = graph.map(({ dependencyIndexes }) => dependencyIndexes.length);
  const levels: number[][] = [];
  let level = [...graph.keys()].filter((stepIndex) => unmetCounts[stepIndex] === 0);
  while (level.length > 0) {
    levels.push(level);
    level = level
      .flatMap((stepIndex) => dependents[stepIndex]!.filter((dependentIndex) => --unmetCounts[dependentIndex]! === 0))
      .sort((a, b) => a - b);
  }
  return levels;
}

/** Returns disjoint cycles. In a cycle, each step depends on the next, and the last step on the first. */
export function findCycles(graph: Graph): number[][] {
  // Most requests list each step after its dependencies, which rules out a cycle.
  if (graph.every(({ dependencyIndexes }, stepIndex) => dependencyIndexes.every((index) => index < stepIndex)))
    return [];
  const acyclicIndexes = new Set(computeDependencyLevels(graph).flat());
  const visitedIndexes = new Set(acyclicIndexes);
  const cycles: number[][] = [];
  for (const startIndex of graph.keys()) {
    const path: number[] = [];
    let stepIndex = startIndex;
    while (!visitedIndexes.has(stepIndex)) {
      visitedIndexes.add(stepIndex);
      path.push(stepIndex);
      stepIndex = graph[stepIndex]!.dependencyIndexes.find((index) => !acyclicIndexes.has(index))!;
    }
    if (path.includes(stepIndex)) cycles.push(path.slice(path.indexOf(stepIndex)));
  }
  return cycles;
}

/** Returns `startIndex` and every index that is reachable from it along `edges`. */
export function findReachableSteps(startIndex: number, edges: readonly (readonly number[])[]): Set<number> {
  const reachableIndexes = new Set([startIndex]);
  for (const stepIndex of reachableIndexes) for (const nextIndex of edges[stepIndex]!) reachableIndexes.add(nextIndex);
  return reachableIndexes;
}
