import { FabricError } from '#errors';
import { isJsonNumber } from '#json';
import { CHARACTERS_PER_NODE, type Limits } from '../limits.ts';
import { toParameterLiteral } from '../semantics/literals.ts';
import { listParameterUses, parseStatement } from '../syntax/parse.ts';
import type { Statement } from '../syntax/tree.ts';
import type { BoundQuery, Expression, Literal } from '../tree/nodes.ts';
import { collectRelationNodes, createRewriter } from '../tree/walk.ts';
import { bindSyntaxTree } from './bind.ts';
import type { BindOptions } from './context.ts';
import { findParameterKey } from './names.ts';
import { assertNoShadowedParameter } from './variables.ts';

const MAX_TEMPLATES = 8;
/** Upper estimates of heap sizes. */
const BYTES_PER_CHARACTER = 100;
const BYTES_PER_NODE = 250;

/** The literal of each parameter, by its name with `@`. */
type ParameterLiterals = ReadonlyMap<string, Literal>;

/** A bound query that is valid for all parameter values of the same types. */
interface Template {
  readonly query: BoundQuery;
  /** The name of the parameter that each placeholder in `query` stands for. */
  readonly namesByPlaceholder: ReadonlyMap<Expression, string>;
}

/**
 * A parsed statement that reuses its bound form. Every call of `bind` must pass the same catalog. A form is reused only
 * if the binder read neither the clock nor the value of a parameter, as it does for `TOP (@n)`.
 */
export class PreparedStatement {
  /** The estimated heap size, which grows with each template. */
  byteCount: number;
  private readonly statement: Statement;
  /** By the types of the parameters. `null` records that the bound form cannot be reused. */
  private readonly templates = new Map<string, Template | null>();
  private parameterNames?: readonly string[];
  private bindCount = 0;

  constructor(
    private readonly sql: string,
    private readonly limits: Limits,
  ) {
    this.statement = parseStatement(sql, limits);
    this.byteCount = sql.length * BYTES_PER_CHARACTER;
  }

  bind(options: BindOptions): BoundQuery {
    // A statement that runs only once does not pay for a template.
    const literals = this.bindCount++ > 0 ? this.toLiterals(options.parameters ?? {}) : undefined;
    if (!literals) return bindSyntaxTree(this.statement, options);
    const signature = [...literals.values()].map(({ type }) => `${type.kind} ${type.precision} ${type.scale}`).join();
    const template = this.templates.get(signature);
    assertNoShadowedParameter(this.statement, options);
    if (template) return fillTemplate(template, literals);
    return template === null || this.templates.size === MAX_TEMPLATES
      ? bindSyntaxTree(this.statement, options)
      : this.bindAndStoreTemplate(signature, literals, options);
  }

  /** Returns undefined if a parameter is invalid, or is one that changes the size of the bound form. */
  private toLiterals(parameters: NonNullable<BindOptions['parameters']>): ParameterLiterals | undefined {
    this.parameterNames ??= [...new Set(listParameterUses(this.sql, this.limits).map(({ name }) => name))];
    const literals = new Map<string, Literal>();
    for (const name of this.parameterNames) {
      const key = findParameterKey(parameters, name);
      if (key === undefined) return undefined;
      const value = parameters[key] ?? null;
      if (typeof value === 'object' && value !== null && !isJsonNumber(value)) return undefined;
      if (typeof value === 'string' && value.length >= CHARACTERS_PER_NODE) return undefined;
      try {
        literals.set(`@${name}`, toParameterLiteral(value));
      } catch (error) {
        // The binder reports this error with its position.
        if (error instanceof FabricError) return undefined;
        throw error;
      }
    }
    return literals;
  }

  private bindAndStoreTemplate(signature: string, literals: ParameterLiterals, options: BindOptions): BoundQuery {
    let isReusable = true;
    const recordRead = <T>(value: T): T => {
      isReusable = false;
      return value;
    };
    const createPlaceholder = ({ value, type }: Literal): Literal =>
      // The type of a NULL determines its value.
      value === null
        ? { kind: 'literal', type, value }
        : {
            kind: 'literal',
            type,
            get value() {
              return recordRead(value);
            },
          };
    const placeholders = new Map(literals.entries().map(([name, literal]) => [name, createPlaceholder(literal)]));
    const query = bindSyntaxTree(this.statement, {
      ...options,
      placeholders,
      get now() {
        return recordRead(options.now);
      },
    });
    const template = { query, namesByPlaceholder: new Map(placeholders.entries().map(([name, node]) => [node, name])) };
    this.templates.set(signature, isReusable ? template : null);
    if (isReusable) this.byteCount += estimateByteCount(query);
    return fillTemplate(template, literals);
  }
}

function fillTemplate({ query, namesByPlaceholder }: Template, literals: ParameterLiterals): BoundQuery {
  if (literals.size === 0) return query;
  const fillPlaceholder = (node: Expression): Expression => {
    const name = namesByPlaceholder.get(node);
    return name === undefined ? node : literals.get(name)!;
  };
  return { ...query, root: createRewriter({ expression: fillPlaceholder }).relation(query.root) };
}

function estimateByteCount({ root }: BoundQuery): number {
  const { relations, expressions } = collectRelationNodes(root);
  const scanColumnCount = relations.reduce((sum, node) => sum + (node.kind === 'scan' ? node.columns.length : 0), 0);
  const textLength = expressions.reduce(
    (sum, node) =>
      sum + (node.kind === 'call' ? node.template : node.kind === 'literal' ? (node.value ?? '') : '').length,
    0,
  );
  return (relations.length + expressions.length + scanColumnCount) * BYTES_PER_NODE + 2 * textLength;
}
