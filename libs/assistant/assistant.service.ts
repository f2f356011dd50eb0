import { Injectable } from '@nestjs/common';
import { Catalog, getVisibleCatalog } from '#catalog';
import { FabricError } from '#errors';
import { isJsonObject } from '#json';
import type { DraftValidator } from './draft-validator.ts';
import type { SagaDraftDto, SqlDraftDto } from './assistant.dto.ts';
import { NO_QUERY_INSTRUCTIONS, SAGA_INSTRUCTIONS, SQL_INSTRUCTIONS, NO_RAW_SQL_INSTRUCTIONS } from './instructions.ts';
import { type Message, ModelClient } from './model-client.ts';
import { parseModelReply, type ModelReply } from './reply.ts';
import { listQueryEntries, listSagaEntries, type PromptEntry, formatCatalog } from './catalog-prompt.ts';

interface DraftTask<Draft> {
  readonly field: 'sql' | 'saga';
  readonly instructions: string;
  readonly entries: readonly PromptEntry[];
  /** Returns the draft in `reply`. Throws a `FabricError` if the draft is invalid. */
  readonly validate: (reply: ModelReply) => Promise<Draft>;
}

const MAX_REPORTED_ISSUES = 20;

/**
 * Drafts a query or a saga with a language model, and validates the draft without running it. An invalid draft gets one
 * retry.
 */
@Injectable()
export class AssistantService {
  constructor(
    private readonly catalog: Catalog,
    private readonly model: ModelClient,
  ) {}

  async draftSql(prompt: string, validator: DraftValidator): Promise<SqlDraftDto> {
    return this.generateDraft(prompt, validator, {
      field: 'sql',
      instructions: SQL_INSTRUCTIONS,
      entries: listQueryEntries(
        getVisibleCatalog(await this.catalog.refresh(), validator.caller),
        await validator.listVirtualTables(),
      ),
      async validate({ code, fields = { sql: code }, explanation }) {
        const { sql, parameters } = fields;
        if (typeof sql !== 'string') throw createMalformedReplyError('sql');
        const query = { sql, ...(isJsonObject(parameters) && Object.keys(parameters).length > 0 && { parameters }) };
        await validator.explainQuery(query);
        return { ...query, explanation };
      },
    });
  }

  async draftSaga(prompt: string, validator: DraftValidator): Promise<SagaDraftDto> {
    const snapshot = getVisibleCatalog(await this.catalog.refresh(), validator.caller);
    const queryEntries = validator.mayQuery ? listQueryEntries(snapshot, await validator.listVirtualTables()) : [];
    return this.generateDraft(prompt, validator, {
      field: 'saga',
      instructions: [
        SAGA_INSTRUCTIONS,
        ...(validator.maySendSql ? [] : [NO_RAW_SQL_INSTRUCTIONS]),
        ...(validator.mayQuery ? [] : [NO_QUERY_INSTRUCTIONS]),
      ].join('\n\n'),
      entries: listSagaEntries(snapshot, queryEntries),
      async validate({ fields, explanation }) {
        const draftedSaga = fields?.saga ?? fields;
        if (!isJsonObject(draftedSaga)) throw createMalformedReplyError('saga');
        // An id that the model invented may belong to another saga, whose result would then be returned for this draft.
        const { sagaId: _sagaId, explanation: _explanation, ...saga } = draftedSaga;
        await validator.planSaga(saga);
        return { saga, explanation };
      },
    });
  }

  private async generateDraft<Draft>(
    prompt: string,
    { disconnectSignal }: DraftValidator,
    task: DraftTask<Draft>,
  ): Promise<Draft> {
    const conversation: Message[] = [{ role: 'user', content: prompt }];
    for (let isLastAttempt = false; ; isLastAttempt = true) {
      // On the retry, the tables that the first reply named also rank high.
      const schema = formatCatalog(task.entries, conversation.map(({ content }) => content).join(' '));
      const systemPrompt = `${task.instructions}\n\nIt is now ${new Date().toISOString()}.\n\nThe catalog:\n${schema}`;
      const content = await this.model.complete(
        [{ role: 'system', content: systemPrompt }, ...conversation],
        disconnectSignal,
      );
      const reply = parseModelReply(content);
      if (reply.fields?.[task.field] === null)
        throw createInvalidReplyError(`The model produced no draft. ${reply.explanation}`.trim());
      try {
        return await task.validate(reply);
      } catch (error) {
        if (!(error instanceof FabricError) || error.status >= 500) throw error;
        if (isLastAttempt) throw createInvalidReplyError(`The model's second reply was also invalid. ${error.message}`);
        conversation.push({ role: 'assistant', content }, { role: 'user', content: buildCorrectionPrompt(error) });
      }
    }
  }
}

function buildCorrectionPrompt(error: FabricError): string {
  const issues = error.issues.length > 0 ? error.issues : [{ ...error, pointer: '', detail: error.message }];
  const lines = issues
    .slice(0, MAX_REPORTED_ISSUES)
    .map(({ pointer, detail, hint }) => ['-', pointer, detail, hint].filter(Boolean).join(' '));
  return `Kiwi Fabric rejected the draft:\n${lines.join('\n')}\nRespond with the complete corrected JSON object.`;
}

function createMalformedReplyError(field: string): FabricError {
  return new FabricError('MALFORMED_REQUEST', `The reply is not a JSON object with "${field}".`);
}

function createInvalidReplyError(detail: string): FabricError {
  return new FabricError('AI_ANSWER_INVALID', detail, { hint: 'Ask again, and name the tables and columns to use.' });
}
