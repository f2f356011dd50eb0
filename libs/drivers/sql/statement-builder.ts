// The part of splitting a user's SQL that all dialects share. A dialect's lexer finds the tokens and calls the builder.

/** One statement of a user's SQL, split at its `@name` parameters. */
export interface ParsedStatement {
  /** The text around the parameters. There is one more fragment than there are parameters. */
  readonly fragments: string[];
  /** The name of each parameter occurrence, without its `@`. */
  readonly parameterNames: string[];
  /** The first tokens, in lowercase, which identify the kind of statement. */
  readonly leadingTokens: string[];
}

const MAX_LEADING_TOKENS = 3;

/** Collects the statements of `sql`. All offsets refer to `sql`, and must be passed in ascending order. */
export class StatementBuilder {
  private statement = createEmptyStatement();
  private fragmentStart = 0;

  constructor(private readonly sql: string) {}

  /** The leading tokens of the current statement so far. */
  get leadingTokens(): readonly string[] {
    return this.statement.leadingTokens;
  }

  /** Adds a token that is neither a comment nor a parameter. */
  addToken(token: string): void {
    const { leadingTokens } = this.statement;
    if (leadingTokens.length < MAX_LEADING_TOKENS) leadingTokens.push(token.toLowerCase());
  }

  /** Adds the parameter whose `@` is at `start`, and whose name ends before `end`. */
  addParameter(start: number, end: number): void {
    this.statement.fragments.push(this.sql.slice(this.fragmentStart, start));
    this.statement.parameterNames.push(this.sql.slice(start + 1, end));
    this.fragmentStart = end;
  }

  /** Returns the current statement and starts the next. `end` is the offset of its semicolon, or the length of `sql`. */
  endStatement(end: number): ParsedStatement {
    const { statement } = this;
    statement.fragments.push(this.sql.slice(this.fragmentStart, end));
    this.statement = createEmptyStatement();
    this.fragmentStart = end + 1;
    return statement;
  }
}

/** Lists the distinct parameter names of `statements`. */
export function listParameterNames(statements: readonly ParsedStatement[]): string[] {
  return [...new Set(statements.flatMap(({ parameterNames }) => parameterNames))];
}

/** Returns the text of a statement, with each parameter replaced by the result of `formatParameter`. */
export function formatStatement(
  { fragments, parameterNames }: ParsedStatement,
  formatParameter: (name: string, index: number) => string,
): string {
  return parameterNames.reduce(
    (sql, name, index) => `${sql} ${formatParameter(name, index)} ${fragments[index + 1]}`,
    fragments[0]!,
  );
}

function createEmptyStatement(): ParsedStatement {
  return { fragments: [], parameterNames: [], leadingTokens: [] };
}
