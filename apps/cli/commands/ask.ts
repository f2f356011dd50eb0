import type { Command } from 'commander';
import { addCommand, withSession } from '../define.ts';

export function addAskCommands(fabric: Command): void {
  const askCommand = fabric
    .command('ask')
    .description('Generate a query or a saga with a language model')
    .helpCommand(false);

  addCommand(askCommand, 'sql <prompt...>', 'Print a generated query, validated but not run', [
    '"the ten customers who spent most"',
    '"orders by month" > months.sql',
  ]).action(
    withSession(async ({ client, out }, promptWords: string[]) => {
      const draft = await client.askSql(promptWords.join(' '));
      out.printResult(draft, () => {
        out.printText(draft.sql);
        out.printNote(draft.explanation);
        if (draft.parameters)
          out.printNote(`The query requires --param for ${Object.keys(draft.parameters).join(', ')}.`);
      });
    }),
  );

  addCommand(askCommand, 'saga <prompt...>', 'Print a generated saga, planned but not run', [
    '"take one KIWI-BOX from stock and add an order" > order.json',
  ]).action(
    withSession(async ({ client, out }, promptWords: string[]) => {
      const draft = await client.askSaga(promptWords.join(' '));
      out.printResult(draft, () => {
        out.printJson(draft.saga);
        out.printNote(draft.explanation);
      });
    }),
  );
}
