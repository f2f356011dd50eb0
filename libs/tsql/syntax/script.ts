import { SqlError } from '../errors.ts';
import { parseType } from './calls.ts';
import type { TokenCursor } from './cursor.ts';
import { parseSessionOptions } from './session-options.ts';
import type { Expression, Name, Prologue, TypeName, VariableAssignment } from './tree.ts';

const COMPOUND_OPERATORS = ['+ =', '- =', '* =', '/ =', '% =', '& =', '^ =', '| ='];

/** Parses the statements before a script's query: `DECLARE`, assignments, session options, `USE` and `GO`. */
export function parsePrologue(cursor: TokenCursor): Prologue {
  return new PrologueParser(cursor).parse();
}

/** Skips the session options and `GO` commands after a script's query, and returns whether there were any. */
export function skipEpilogue(cursor: TokenCursor): boolean {
  const firstToken = cursor.peek();
  for (;;) {
    if (cursor.peek(1).kind !== 'parameter' && cursor.accept('SET')) parseSessionOptions(cursor);
    else if (!cursor.accept(';') && !acceptBatchSeparator(cursor)) return cursor.peek() !== firstToken;
  }
}

function acceptBatchSeparator(cursor: TokenCursor): boolean {
  if (!cursor.isAtBatchSeparator()) return false;
  cursor.next();
  const { position, kind } = cursor.peek();
  if (kind === 'number' && cursor.parseInteger() !== 1)
    throw new SqlError('UNSUPPORTED', 'A count after GO is not supported.', 'A query runs once.', position);
  return true;
}

class PrologueParser {
  private readonly assignments: VariableAssignment[] = [];
  /** By the variable's name in lower case. */
  private readonly declaredTypes = new Map<string, TypeName>();
  private readonly namesInBatch = new Set<string>();
  private sourceName?: string;

  constructor(private readonly cursor: TokenCursor) {}

  parse(): Prologue {
    const { cursor, assignments } = this;
    for (;;) {
      if (cursor.accept('DECLARE')) cursor.parseList(() => this.parseDeclaration());
      else if (cursor.accept('USE')) this.sourceName = cursor.parseName().text;
      else if (cursor.accept('SET')) this.parseSetStatement();
      else if (this.isAtSelectAssignment()) this.parseSelectAssignments();
      else if (this.isAtLimitedAssignment()) this.throwAssignmentFromRows();
      else if (acceptBatchSeparator(cursor)) this.namesInBatch.clear();
      else if (!cursor.accept(';')) return { assignments, sourceName: this.sourceName };
    }
  }

  private parseDeclaration(): void {
    const { cursor } = this;
    if (cursor.peek(1).key === 'CURSOR') cursor.throwUnsupportedFeature('A cursor', 'Use a join or a window function.');
    const name = this.parseVariableName();
    const key = name.text.toLowerCase();
    if (this.namesInBatch.has(key))
      throw new SqlError('INVALID_QUERY', `${name.text} is declared twice.`, 'Change it with SET.', name.position);
    cursor.accept('AS');
    if (cursor.isAt('TABLE')) cursor.throwUnsupportedFeature('A table variable', 'Use a CTE or VALUES.');
    const declaredType = parseType(cursor);
    // The default length is 1 in a declaration, and 30 in CAST.
    const hasDefaultLength = declaredType.sizes.length === 0 && /char|binary/.test(declaredType.name);
    const type = hasDefaultLength ? { ...declaredType, sizes: [1] } : declaredType;
    const value: Expression = cursor.accept('=')
      ? cursor.parseExpression()
      : { kind: 'null', text: 'NULL', position: name.position };
    this.namesInBatch.add(key);
    this.declaredTypes.set(key, type);
    this.assignments.push({ name, type, value, sourceName: this.sourceName });
  }

  private parseSetStatement(): void {
    if (this.cursor.peek().kind === 'parameter') this.parseAssignment();
    else parseSessionOptions(this.cursor);
  }

  /** Whether the cursor is at `SELECT`, and an assignment to a variable begins `offset` tokens later. */
  private isAtSelectAssignment(offset = 1): boolean {
    const { cursor } = this;
    const [name, first, second] = [cursor.peek(offset), cursor.peek(offset + 1), cursor.peek(offset + 2)];
    const hasOperator = first.key === '=' || COMPOUND_OPERATORS.includes(`${first.key} ${second.key}`);
    return (
      cursor.isAt('SELECT') &&
      hasOperator &&
      name.kind === 'parameter' &&
      this.declaredTypes.has(name.value.toLowerCase())
    );
  }

  /** Matches `SELECT [DISTINCT] [TOP n | TOP (n)] @name =`. */
  private isAtLimitedAssignment(): boolean {
    const { cursor } = this;
    const offset = ['DISTINCT', 'ALL'].includes(cursor.peek(1).key) ? 2 : 1;
    const topTokenCount = cursor.peek(offset).key !== 'TOP' ? 0 : cursor.peek(offset + 1).key === '(' ? 4 : 2;
    return this.isAtSelectAssignment(offset + topTokenCount);
  }

  private throwAssignmentFromRows(): never {
    return this.cursor.throwUnsupportedFeature('An assignment from rows', 'Write SET @name = (SELECT …).');
  }

  private parseSelectAssignments(): void {
    const { cursor } = this;
    cursor.expect('SELECT');
    cursor.parseList(() => this.parseAssignment());
    if (cursor.isAt('FROM') || cursor.isAt('WHERE')) this.throwAssignmentFromRows();
  }

  private parseAssignment(): void {
    const { cursor } = this;
    const name = this.parseVariableName();
    const { position, text } = name;
    const type = this.declaredTypes.get(text.toLowerCase());
    if (!type)
      throw new SqlError('INVALID_QUERY', `${text} is not declared.`, `Write DECLARE ${text} with a type.`, position);
    const operator = cursor.acceptOneOf(...COMPOUND_OPERATORS)?.[0];
    if (!operator) cursor.expect('=');
    const operand = cursor.parseExpression();
    const value: Expression = operator
      ? { kind: 'operation', position, operator, operands: [{ kind: 'parameter', text, position }, operand] }
      : operand;
    this.assignments.push({ name, type, value, sourceName: this.sourceName });
  }

  private parseVariableName(): Name {
    const { kind, value, position } = this.cursor.peek();
    if (kind !== 'parameter' || value.startsWith('@@')) this.cursor.throwUnexpected('a variable such as @name');
    this.cursor.next();
    return { text: value, position };
  }
}
