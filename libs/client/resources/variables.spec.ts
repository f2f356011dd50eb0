import { replaceMasks, substituteVariables } from './variables.ts';

const buildDefinition = (cards: string[], literal: string) => ({
  kind: 'Definition',
  name: '2nd run',
  sensitive: ['parameters.card'],
  schedule: { parameters: { card: cards[0]!, note: literal } },
  steps: [{ steps: [{ headers: { card: cards[1]! }, body: '${KEPT}' }] }],
});

it('gives each mask its own variable, which takes its value unchanged', () => {
  const variableNames = new Set<string>();
  const reportError = (_path: unknown, message: string) => {
    throw new Error(message);
  };

  const exported = replaceMasks(buildDefinition(['********', '********'], '$${a}'), variableNames);
  const applied = substituteVariables(exported, { _2ND_RUN_CARD: '$&${B}', _2ND_RUN_CARD_2: '' }, reportError);

  expect([...variableNames]).toEqual(['_2ND_RUN_CARD', '_2ND_RUN_CARD_2']);
  expect(applied).toEqual(buildDefinition(['$&${B}', ''], '$${a}'));
});
