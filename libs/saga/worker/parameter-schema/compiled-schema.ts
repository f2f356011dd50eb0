import { Ajv, MissingRefError, type Options, type ValidateFunction } from 'ajv';
import { Ajv2020 } from 'ajv/dist/2020.js';
import formats from 'ajv-formats';
import { FabricError, getErrorMessage, type ValidationIssue } from '#errors';
import type { JsonObject } from '#json';
import { addExactKeywords } from './exact-keywords.ts';
import { NumberSurrogates } from './number-surrogates.ts';
import { listCertainErrors, toParameterIssues } from './schema-issues.ts';

const DEFAULT_DIALECT = 'https://json-schema.org/draft/2020-12/schema';
/** By `$schema`. `metaValidator` only checks schemas, so it stores none of them. */
const DIALECTS = new Map([
  [DEFAULT_DIALECT, { AjvClass: Ajv2020, metaValidator: new Ajv2020() }],
  ['http://json-schema.org/draft-07/schema', { AjvClass: Ajv, metaValidator: new Ajv() }],
]);

const OPTIONS: Options = {
  allErrors: true,
  verbose: true,
  useDefaults: true,
  ownProperties: true,
  passContext: true,
  meta: false,
  validateSchema: false,
  inlineRefs: false,
  strict: false,
  strictSchema: 'log',
};

/** A `parameterSchema`, ready to validate. Its time is unbounded, so only the schema worker thread uses it. */
export class CompiledSchema {
  private readonly surrogates = new NumberSurrogates();
  private readonly validate: ValidateFunction;

  /** Modifies `schema`. Throws a `FabricError`, whose pointer is relative to `schema`, if it is invalid. */
  constructor(schema: JsonObject) {
    this.surrogates.substituteNumbers(schema);
    const { $schema = DEFAULT_DIALECT, type = 'object', $async } = schema;
    const dialect = typeof $schema === 'string' ? DIALECTS.get($schema.replace(/#$/, '')) : undefined;
    if (!dialect) throw createSchemaError('/$schema', `"$schema" must be ${[...DIALECTS.keys()].join(' or ')}`);
    if (type !== 'object') throw createSchemaError('/type', 'its "type" must be "object"');
    if ($async !== undefined) throw createSchemaError('/$async', 'unknown keyword: "$async"');
    if (!dialect.metaValidator.validateSchema(schema)) {
      const { instancePath, message } = dialect.metaValidator.errors![0]!;
      throw createSchemaError(instancePath, `"${instancePath}" ${message}`);
    }
    // Each schema has its own instance, so that no `$ref` reaches the `$id` of another definition.
    const ajv = new dialect.AjvClass({ ...OPTIONS, logger: { log() {}, warn: throwStrictModeError, error() {} } });
    formats.default(ajv, { keywords: false });
    addExactKeywords(ajv);
    try {
      this.validate = ajv.compile(schema);
    } catch (error) {
      if (!(error instanceof MissingRefError)) throw createSchemaError('', getErrorMessage(error));
      const hint = 'No schema is fetched. Put it in "$defs", and refer to it as "#/$defs/NAME".';
      throw createSchemaError('', `the "$ref" to "${error.missingRef}" is not inside the schema`, hint);
    }
  }

  /** Adds the defaults to `parameters` in place, and returns its issues with pointers that are relative to it. */
  applyTo(parameters: JsonObject, unresolvedPointers: readonly string[] = []): ValidationIssue[] {
    const surrogates = new NumberSurrogates(this.surrogates);
    this.validate.call(surrogates, surrogates.substituteNumbers(parameters));
    const errors = listCertainErrors(this.validate.errors ?? [], unresolvedPointers);
    // The errors refer to the parameters, which a cached schema must not keep in memory.
    this.validate.errors = null;
    surrogates.restoreNumbers(parameters);
    return toParameterIssues(errors, surrogates);
  }

  /** Throws if the default of a parameter violates the schema. */
  assertValidDefaults(): void {
    const defaults = {};
    // The unresolved member represents the parameters that a run adds.
    const issue = this.applyTo(defaults, ['/\0']).find(({ pointer }) =>
      Object.keys(defaults).some((name) => pointer === `/${name}`),
    );
    if (!issue) return;
    throw new FabricError('INVALID_FIELD', `A default in parameterSchema is invalid. ${issue.detail}`, {
      pointer: `/properties${issue.pointer}/default`,
    });
  }
}

/** Strict mode reports a misspelt keyword. A `default` inside `anyOf` and its relatives is valid, and not applied. */
function throwStrictModeError(message: unknown): void {
  const reason = String(message).replace('strict mode: ', '');
  if (!reason.startsWith('default is ignored')) throw new Error(reason);
}

function createSchemaError(pointer: string, reason: string, hint = 'It must be a JSON Schema of an object.'): Error {
  return new FabricError('INVALID_FIELD', `parameterSchema is invalid: ${reason}.`, { pointer, hint });
}
