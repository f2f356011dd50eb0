import { coerceValue, deriveTextType } from '../semantics/convert.ts';
import { createCastCall } from '../tree/build.ts';
import type { Expression, SortKey } from '../tree/nodes.ts';
import type { SqlType } from '../tree/types.ts';

export interface Invocation {
  readonly name: string;
  readonly args: readonly Expression[];
  readonly modifiers: readonly string[];
  readonly withinGroup: readonly SortKey[];
  readonly getNow: () => Date;
  /** Adds a DuckDB aggregate or window function to the query, and returns its output column. */
  readonly collect: (
    name: string,
    type: SqlType,
    args: readonly Expression[],
    orderBy?: readonly SortKey[],
  ) => Expression;
}

export interface FunctionDefinition {
  /** The parameter list as the docs show it. The arity is derived from it: `[x]` is optional, and `…` repeats. */
  readonly parameters: string;
  /** Overrides the derived arity, for a function whose `parameters` are not a plain list. */
  readonly arity?: { readonly min: number; readonly max: number };
  /**
   * An `aggregate` may have `OVER`. A `window` function requires `OVER`, and a `ranking` function also requires `ORDER
   * BY`.
   */
  readonly role?: 'aggregate' | 'window' | 'ranking';
  /** The keywords that the function accepts, including `WITHIN GROUP`, and `FRAME` for a `ROWS` or `RANGE` clause. */
  readonly modifiers?: readonly string[];
  /** The index of an argument that is a bare keyword, such as `month`. It is bound as a text literal. */
  readonly keywordIndex?: number;
  readonly startsWithCondition?: boolean;
  readonly bind: (invocation: Invocation, ...args: Expression[]) => Expression;
}

export type FunctionFamily = Readonly<Record<string, FunctionDefinition>>;

export function getArity({ parameters, arity }: Pick<FunctionDefinition, 'parameters' | 'arity'>): {
  min: number;
  max: number;
} {
  const names = parameters.split(', ').filter(Boolean);
  return (
    arity ?? {
      min: names.filter((name) => !/^[[…]/.test(name)).length,
      max: names.includes('…') ? Infinity : names.length,
    }
  );
}

/**
 * Defines a function whose arguments are converted to `parameterTypes` and substituted into `template`. `defaults`
 * supply omitted trailing arguments.
 */
export function defineTemplateFunction(
  parameters: string,
  parameterTypes: readonly SqlType[],
  resultType: SqlType,
  template: string | ((textType: SqlType) => string),
  defaults: readonly Expression[] = [],
): FunctionDefinition {
  return {
    parameters,
    bind: ({ name, args }) => {
      const allArgs = [...args, ...defaults.slice(defaults.length - (parameterTypes.length - args.length))];
      const textType = deriveTextType(args);
      const type =
        resultType.kind === 'string'
          ? { ...textType, isUnicode: resultType.isUnicode ?? textType.isUnicode }
          : resultType;
      return createCastCall(
        name,
        type,
        typeof template === 'string' ? template : template(textType),
        allArgs.map((arg, index) => coerceValue(arg, parameterTypes[index]!)),
      );
    },
  };
}
