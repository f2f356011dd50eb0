import * as fc from 'fast-check';
import { computeLayout } from './layout.ts';

const NODE_SIZE = { width: 100, height: 40 };

it.each([
  ['routed', 2, 12],
  ['packed', 61, 150],
])(
  'positions each node of a %s graph within the bounds, without overlap, and right of its dependencies',
  async (_kind, min, max) => {
    const graphs = fc.integer({ min, max }).chain((count) => {
      const nodeIndex = fc.nat(count - 1);
      return fc.tuple(fc.constant(count), fc.array(fc.tuple(nodeIndex, nodeIndex), { maxLength: 2 * count }));
    });
    await fc.assert(
      fc.property(graphs, ([count, pairs]) => {
        const ids = Array.from({ length: count }, (_, index) => ['constructor', '__proto__'][index] ?? `s${index}`);
        const edges = pairs.flatMap(([a, b]) =>
          a === b ? [] : [{ from: ids[Math.min(a, b)]!, to: ids[Math.max(a, b)]! }],
        );

        const { positions, paths, width, height } = computeLayout(ids, edges, NODE_SIZE);

        const corners = ids.map((id) => positions.get(id)!);
        const hasNoOverlap = (a: (typeof corners)[number]) =>
          corners.every(
            (b) => a === b || Math.abs(a.x - b.x) >= NODE_SIZE.width || Math.abs(a.y - b.y) >= NODE_SIZE.height,
          );
        expect(corners.every(hasNoOverlap)).toBe(true);
        expect(
          corners.every(
            ({ x, y }) => x >= 0 && y >= 0 && x + NODE_SIZE.width <= width && y + NODE_SIZE.height <= height,
          ),
        ).toBe(true);
        expect(edges.every(({ from, to }) => positions.get(from)!.x + NODE_SIZE.width < positions.get(to)!.x)).toBe(
          true,
        );
        expect(paths.join()).not.toContain('NaN');
      }),
      { seed: 1, numRuns: 20 },
    );
  },
);
