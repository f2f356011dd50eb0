import { type Json, parseJsonNumber, stringifyJson } from '#json';
import {
  findKeyword,
  isIdentifier,
  isKeyword,
  listNestingLevels,
  parseName,
  splitTokens,
  type Token,
} from './tokens.ts';

/**
 * A lowercase column name of the row that fired the trigger, or a constant. `isCast` is set if the column is cast to
 * one of `KEY_TYPES`.
 */
export type ValueSource = { readonly column: string; readonly isCast?: boolean } | { readonly constant: Json };

type Expression = readonly Token[];

const ROW_NAMES = ['new', 'old', 'inserted', 'deleted'];
const STATEMENT_STARTS = [';', 'begin', 'then', 'else', 'loop', 'declare'];
const KEY_TYPES = 'int int4 int8 integer bigint signed unsigned uuid text varchar'.split(' ');
const MAX_DEPTH = 8;
/** Stands for a value that is not known, such as the result of `SELECT … INTO`. */
const UNKNOWN_EXPRESSION: Expression = [];

/** All values that the variables and parameters of a trigger and its routines can have, regardless of control flow. */
export class VariableTable {
  private readonly assignments = new Map<string, Expression[]>();

  /** `constants` holds the parameters of a step, by lower-case name. */
  constructor(private readonly constants: ReadonlyMap<string, Json> = new Map()) {}

  addAssignment(name: string, expression: Expression): void {
    this.assignments.getOrInsert(name.toLowerCase(), []).push(expression);
  }

  addBody(body: readonly Token[]): void {
    for (const tokens of listNestingLevels(body)) {
      for (const [index, token] of tokens.entries()) {
        if (isKeyword(token, 'into', 'for', 'foreach')) this.addUnknownTargets(tokens, index + 1);
      }
    }
    for (const [index, token] of body.entries()) {
      if (isKeyword(token, ...STATEMENT_STARTS))
        this.addStatement(body.slice(index + 1, findKeyword(body, [';'], index + 1)));
    }
  }

  /** Lists the values that `expression` can have. Returns undefined if they are not all known before the write. */
  resolveExpression(expression: Expression, rowAliases: readonly string[], depth = 0): ValueSource[] | undefined {
    const constant = this.constants.get(parseName(expression)?.join('.') ?? '');
    if (constant !== undefined) return [{ constant }];
    const operand = findCastOperand(expression);
    if (operand) {
      const sources = this.resolveExpression(operand, rowAliases, depth);
      if (sources?.some((source) => 'constant' in source && !isCastInvariant(source.constant))) return undefined;
      return sources?.map((source) => ('column' in source ? { ...source, isCast: true } : source));
    }
    const alternatives = depth < MAX_DEPTH ? this.listAlternatives(expression) : undefined;
    if (alternatives) {
      const sources = alternatives.map((alternative) => this.resolveExpression(alternative, rowAliases, depth + 1));
      return sources.every((source) => source !== undefined) ? sources.flat() : undefined;
    }
    const [firstToken] = expression;
    if (expression.length === 1 && firstToken!.kind === 'string') return [{ constant: firstToken!.text }];
    if (expression.length === 1 && firstToken!.kind === 'number')
      return [{ constant: parseJsonNumber(firstToken!.text) }];
    if (expression.length === 1 && isKeyword(firstToken, 'null')) return [];
    const [qualifier, column, extraPart] = parseName(expression) ?? [];
    const isRowColumn = column && !extraPart && (rowAliases.includes(qualifier!) || this.isRowVariable(qualifier!));
    return isRowColumn ? [{ column }] : undefined;
  }

  /** Lists the alternatives of an expression whose value is that of one of several others, such as COALESCE or CASE. */
  private listAlternatives(expression: Expression): readonly Expression[] | undefined {
    const [firstToken, secondToken] = expression;
    if (expression.length === 2 && isKeyword(firstToken, 'coalesce', 'ifnull', 'isnull') && secondToken!.children) {
      return splitTokens(secondToken!.children, ',');
    }
    if (isKeyword(firstToken, 'case') && isKeyword(expression.at(-1), 'end')) {
      const branches = expression.slice(1, -1);
      return branches.flatMap((token, index) =>
        isKeyword(token, 'then', 'else')
          ? [branches.slice(index + 1, findKeyword(branches, ['when', 'else'], index + 1))]
          : [],
      );
    }
    if (expression.length !== 1) return undefined;
    if (!firstToken!.children)
      return isIdentifier(firstToken) ? this.assignments.get(firstToken.text.toLowerCase()) : undefined;
    const [select, column, from, table, ...rest] = firstToken!.children;
    const isRowQuery = isKeyword(select, 'select') && isKeyword(from, 'from') && isKeyword(table, ...ROW_NAMES);
    return isRowQuery && rest.length === 0
      ? [[table!, { kind: 'symbol', text: '.' }, column!]]
      : [firstToken!.children];
  }

  private isRowVariable(name: string): boolean {
    if (ROW_NAMES.includes(name)) return true;
    const isRow = (expression: Expression): boolean =>
      expression.length === 1 && isKeyword(expression[0], ...ROW_NAMES);
    return this.assignments.get(name)?.every(isRow) ?? false;
  }

  /** Handles `v := x`, `SET v = x, w = y`, `SELECT @v = x` and the declaration `v type DEFAULT x`. */
  private addStatement(tokens: readonly Token[]): void {
    if (isKeyword(tokens[0], 'set', 'select')) {
      for (const part of splitTokens(tokens.slice(1), ',')) this.addStatement(part);
      return;
    }
    const operatorIndex = findKeyword(tokens, [':=', '=', 'default']);
    const [name, nextToken] = tokens;
    const isDeclaration =
      isIdentifier(nextToken) && !isKeyword(name, 'if', 'elsif', 'elseif', 'update', 'delete', 'declare');
    if (isIdentifier(name) && operatorIndex < tokens.length && (operatorIndex === 1 || isDeclaration)) {
      this.addAssignment(name.text, tokens.slice(operatorIndex + 1));
    }
  }

  private addUnknownTargets(tokens: readonly Token[], startIndex: number): void {
    for (let index = startIndex + Number(isKeyword(tokens[startIndex], 'strict')); ; index += 2) {
      const target = tokens[index];
      if (isIdentifier(target)) this.addAssignment(target.text, UNKNOWN_EXPRESSION);
      if (!isKeyword(tokens[index + 1], ',')) return;
    }
  }
}

/** Returns `x` for `x::type` and `CAST(x AS type)`, where the type is one of `KEY_TYPES`. */
function findCastOperand(expression: Expression): Expression | undefined {
  const isCall = expression.length === 2 && isKeyword(expression[0], 'cast');
  const tokens = isCall ? (expression[1]!.children ?? []) : expression;
  const isCast = isKeyword(tokens.at(-2), isCall ? 'as' : '::') && isKeyword(tokens.at(-1), ...KEY_TYPES);
  return isCast ? tokens.slice(0, -2) : undefined;
}

/** Whether `value` is null, an integer or a UUID, which a cast to one of `KEY_TYPES` leaves equal. */
export function isCastInvariant(value: Json): boolean {
  return /^"?(?:null|0|-?[1-9]\d*|[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})"?$/.test(stringifyJson(value));
}
