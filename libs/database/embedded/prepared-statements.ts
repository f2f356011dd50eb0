import { describeStatement, type Statement } from './statement.ts';
import { getMessageBody, encodeMessage, readString, getMessageType } from './wire.ts';

interface PreparedStatement {
  alias: string;
  statement: Statement;
  parseMessage: Buffer;
}

let aliasCount = 0;

/** One client's prepared statements. In the shared backend each has an alias that no other client uses. */
export class PreparedStatements {
  private readonly statementsByName = new Map<string, PreparedStatement>();

  /**
   * Returns `message` with its statement name replaced by the alias, and the statement that the message executes, if
   * any.
   */
  translate(message: Buffer): { message: Buffer; executedStatement?: Statement } {
    const type = getMessageType(message);
    const body = getMessageBody(message);
    if (type === 'Q') return { message, executedStatement: describeStatement(readString(body)[0]) };

    const start = findNameOffset(type, body);
    if (start === undefined) return { message };
    const [name, end] = readString(body, start);
    const withAlias = (alias: string): Buffer =>
      alias === name ? message : encodeMessage(type, body.subarray(0, start), `${alias}\0`, body.subarray(end));

    const existingStatement = this.statementsByName.get(name);
    if (type === 'P') {
      const alias = existingStatement?.alias ?? (name && `kiwi:${++aliasCount}`);
      const parseMessage = withAlias(alias);
      this.statementsByName.set(name, { alias, parseMessage, statement: describeStatement(readString(body, end)[0]) });
      return { message: parseMessage };
    }
    if (type === 'C') this.statementsByName.delete(name);
    return {
      message: withAlias(existingStatement?.alias ?? name),
      executedStatement: type === 'B' ? existingStatement?.statement : undefined,
    };
  }

  /** Returns the messages that prepare every statement again, after another client has deallocated all statements. */
  buildRestoreMessages(): Buffer[] {
    return [...this.statementsByName.values()].flatMap(({ parseMessage }) => [parseMessage, encodeMessage('S')]);
  }

  /** Removes every statement, and returns the messages that close the statements in the backend. */
  releaseAll(): Buffer[] {
    const closeMessages = [...this.statementsByName.values()].map(({ alias }) => encodeMessage('C', `S${alias}\0`));
    this.statementsByName.clear();
    return [...closeMessages, encodeMessage('S')];
  }
}

/** Returns the offset of the statement name in the `body` of a Parse, Bind, Describe or Close message. */
function findNameOffset(type: string, body: Buffer): number | undefined {
  if (type === 'P') return 0;
  if (type === 'B') return readString(body)[1];
  return (type === 'D' || type === 'C') && getMessageType(body) === 'S' ? 1 : undefined;
}
