import { computeDependencyLevels, findCycles } from './graph.ts';

const buildGraph = (...edges: number[][]) => edges.map((dependencyIndexes) => ({ dependencyIndexes }));

it('puts each step one level after its deepest dependency', () => {
  expect(computeDependencyLevels(buildGraph([], [0], [0], [0, 2]))).toEqual([[0], [1, 2], [3]]);
});

it('finds each cycle once, without the steps that only depend on it', () => {
  expect(findCycles(buildGraph([1], [2], [1], [3], []))).toEqual([[1, 2], [3]]);
});
