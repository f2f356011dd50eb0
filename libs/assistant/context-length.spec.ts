import { readFileSync } from 'node:fs';
import { SAGA_INSTRUCTIONS, SQL_INSTRUCTIONS, NO_RAW_SQL_INSTRUCTIONS } from './instructions.ts';
import { formatCatalog } from './catalog-prompt.ts';

const MAX_PROMPT_LENGTH = 20_000;
/** A conservative estimate for English text and identifiers. */
const CHARACTERS_PER_TOKEN = 2.5;
const REPLY_TOKENS = 8000;

it('documents an Ollama context length that fits the largest request and a reply', () => {
  const documentation = readFileSync(new URL('../../docs/assistant.md', import.meta.url), 'utf8');
  const columns = Array.from({ length: 20 }, (_, index) => ({ name: `column_${index}`, type: 'string' as const }));
  const entries = Array.from({ length: 2000 }, (_, index) => ({
    name: `table_${index}`,
    description: null,
    columns,
    attributes: [],
  }));
  const instructionLength = Math.max(
    SQL_INSTRUCTIONS.length,
    SAGA_INSTRUCTIONS.length + NO_RAW_SQL_INSTRUCTIONS.length,
  );

  const requestLength = instructionLength + formatCatalog(entries, '').length + MAX_PROMPT_LENGTH;

  const contextLength = Number(/OLLAMA_CONTEXT_LENGTH=(\d+) ollama serve/.exec(documentation)![1]);
  expect(requestLength / CHARACTERS_PER_TOKEN + REPLY_TOKENS).toBeLessThan(contextLength);
});
