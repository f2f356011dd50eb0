import { quoteText } from '#connector';
import type { Workspace } from '../convert/workspace.ts';
import { buildMatchSql } from '../sql.ts';
import type { TypeMismatch } from '../tables.ts';
import { isMissingValueMarker } from './missing-values.ts';
import { buildFormatCheckSql, type Convention, type ValueFormat } from './value-formats.ts';

const SAMPLE_SIZE = 500;
/** Bounds the scans of a column, since each distinct marker can cost one. */
const MAX_MARKER_COUNT = 50;
const SPACES = [' ', '\t', '\r', '\n', '\u00a0'];
const FULL_WIDTH_CHARACTERS = '０１２３４５６７８９．，－％';
const FULL_WIDTH_PATTERN = new RegExp(`[${FULL_WIDTH_CHARACTERS}]`, 'g');

const OPPOSITE_CONVENTIONS: Record<Convention, Convention> = {
  point: 'comma',
  comma: 'point',
  dayFirst: 'monthFirst',
  monthFirst: 'dayFirst',
};

/** A format that parses every value of a column. */
export interface FormatMatch {
  readonly format: ValueFormat;
  /** The format of the opposite convention, if it also parses every value. */
  readonly alternative?: ValueFormat;
}

/** Runs queries over the values of one text column, for type inference. */
export class ColumnProfile {
  /** The first values of the column, and each later value that ruled out a format. */
  readonly examples: string[] = [];

  private trimmedText: string;
  private isPaddingChecked = false;
  private hasFullWidthDigits = false;
  private readonly missingValueMarkers = new Set<string>();

  /** With `normalizesValues`, missing-value markers are read as NULL and full-width digits as ASCII digits. */
  constructor(
    private readonly workspace: Workspace,
    private readonly relation: string,
    readonly rawSql: string,
    private readonly normalizesValues = false,
  ) {
    this.trimmedText = `nullif(trim(${rawSql}, '${SPACES.join('')}'), '')`;
  }

  /** SQL for the trimmed value, or NULL if it is blank. Includes only the normalizations that the column needs. */
  get text(): string {
    const ascii = FULL_WIDTH_CHARACTERS.normalize('NFKC');
    const { trimmedText, hasFullWidthDigits } = this;
    const text = hasFullWidthDigits ? `translate(${trimmedText}, '${FULL_WIDTH_CHARACTERS}', '${ascii}')` : trimmedText;
    const markers = Array.from(this.missingValueMarkers, quoteText).join(', ');
    return markers ? `if(list_contains([${markers}], ${text}), NULL, ${text})` : text;
  }

  /** SQL for a relation with the column's non-null values as `v`. */
  get values(): string {
    return `(FROM (SELECT ${this.text} AS v FROM ${this.relation}) WHERE v IS NOT NULL)`;
  }

  /** Fills `examples`, which stays empty only if the column has no values. */
  async loadExamples(): Promise<void> {
    let rows: { v: string }[];
    do {
      rows = await this.workspace.query(`FROM ${this.values} LIMIT ${SAMPLE_SIZE}`);
      for (const { v } of rows) this.addExample(v);
    } while (rows.length > 0 && this.examples.length === 0);
  }

  /** Returns the first of `formats` that parses every value. */
  async findFormat(formats: readonly ValueFormat[]): Promise<FormatMatch | undefined> {
    for (const format of formats) {
      if (!(await this.parsesAllValues(format))) continue;
      const oppositeConvention = format.convention && OPPOSITE_CONVENTIONS[format.convention];
      const alternative = oppositeConvention && formats.find(({ convention }) => convention === oppositeConvention);
      return {
        format,
        alternative: alternative && (await this.parsesAllValues(alternative)) ? alternative : undefined,
      };
    }
    return undefined;
  }

  matchesExamples(pattern: string): boolean {
    const expression = new RegExp(`^(?:${pattern})$`, 'is');
    return this.examples.every((value) => expression.test(value));
  }

  async matchesAllValues(pattern: string): Promise<boolean> {
    return this.matchesExamples(pattern) && !(await this.hasValue(`NOT ${buildMatchSql('v', pattern)}`));
  }

  /** Counts the values for which the SQL `condition` holds, up to `maxCount`. */
  async countValues(condition: string, maxCount: number): Promise<number> {
    return (await this.workspace.query(`SELECT 1 FROM ${this.values} WHERE ${condition} LIMIT ${maxCount}`)).length;
  }

  /** Returns the first unparsable value under the format that parses the most leading rows. */
  async findTypeMismatch(formats: readonly ValueFormat[]): Promise<TypeMismatch | undefined> {
    let latestMismatch: TypeMismatch | undefined;
    for (const format of formats) {
      const mismatch = await this.findFirstValue(`NOT ${buildFormatCheckSql(format, 'v')}`);
      if (mismatch && mismatch.row > (latestMismatch?.row ?? 0)) latestMismatch = mismatch;
    }
    return latestMismatch;
  }

  /** Whether any value satisfies `condition`, which is SQL over the value `v`. */
  async hasValue(condition: string): Promise<boolean> {
    return (await this.countValues(condition, 1)) > 0;
  }

  async findFirstValue(condition: string): Promise<TypeMismatch | undefined> {
    if (!(await this.hasValue(condition))) return undefined;
    const { row, value } = await this.workspace.queryOne<{ row: string; value: string }>(
      `SELECT row, left(v, 200) AS value FROM (SELECT row_number() OVER () AS row, ${this.text} AS v FROM ${this.relation})
       WHERE v IS NOT NULL AND (${condition}) LIMIT 1`,
    );
    return { row: Number(row), value };
  }

  /** Evaluates `aggregates`, which is SQL over `v`, the value as parsed by `format`. */
  aggregateValues<T>(format: ValueFormat, aggregates: string): Promise<T> {
    return this.workspace.queryOne<T>(
      `SELECT ${aggregates} FROM (SELECT ${format.buildValueSql('v')} AS v FROM ${this.values})`,
    );
  }

  /** Scans the column only if `examples` do not rule `format` out, and again after each new normalization. */
  private async parsesAllValues(format: ValueFormat): Promise<boolean> {
    while (this.matchesExamples(format.pattern)) {
      await this.disableTrimmingIfUnpadded();
      const { values } = this;
      const [mismatch] = await this.workspace.query<{ v: string }>(
        `FROM ${values} WHERE NOT ${buildFormatCheckSql(format, 'v')} LIMIT 1`,
      );
      if (!mismatch) return true;
      this.addExample(mismatch.v);
      if (this.values === values) break;
    }
    return false;
  }

  private addExample(text: string): void {
    const value = this.normalizesValues ? text.replace(FULL_WIDTH_PATTERN, (digit) => digit.normalize('NFKC')) : text;
    this.hasFullWidthDigits ||= value !== text;
    const isMarker =
      this.normalizesValues && this.missingValueMarkers.size < MAX_MARKER_COUNT && isMissingValueMarker(value);
    if (isMarker) this.missingValueMarkers.add(value);
    else this.examples.push(value);
  }

  /** Trimming costs more than all the parsing, and few columns need it. */
  private async disableTrimmingIfUnpadded(): Promise<void> {
    if (this.isPaddingChecked) return;
    this.isPaddingChecked = true;
    const isPaddedSql = SPACES.map((space) => `starts_with(v, '${space}') OR ends_with(v, '${space}')`).join(' OR ');
    const paddedRows = await this.workspace.query(
      `FROM (SELECT ${this.rawSql} AS v FROM ${this.relation}) WHERE v = '' OR ${isPaddedSql} LIMIT 1`,
    );
    if (paddedRows.length === 0) this.trimmedText = this.rawSql;
  }
}
