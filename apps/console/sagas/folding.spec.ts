import { buildIncomingEdges, foldSubsagas } from './folding.ts';

const DEPENDENCIES = {
  order: [],
  pay: ['order', 'pay/card'],
  'pay/card': ['order', 'pay/card/hold', 'pay/card/log'],
  'pay/card/hold': ['order'],
  'pay/card/log': ['order'],
  ship: ['pay'],
};
const topology = {
  ids: Object.keys(DEPENDENCIES),
  edges: Object.entries(DEPENDENCIES).flatMap(([id, dependencyIds]) => buildIncomingEdges(id, dependencyIds)),
};

it.each([
  [[], 'order pay ship', 'order>pay pay>ship'],
  [['pay/card'], 'order pay ship', 'order>pay pay>ship'],
  [['pay'], 'order pay pay/card ship', 'pay/card>pay order>pay/card pay>ship'],
])('with %j unfolded, has the nodes %s', (unfoldedIds, expectedIds, expectedEdges) => {
  const { ids, edges } = foldSubsagas(topology, new Set(unfoldedIds));

  expect(ids.join(' ')).toBe(expectedIds);
  expect(edges.map(({ from, to }) => `${from}>${to}`).join(' ')).toBe(expectedEdges);
});
