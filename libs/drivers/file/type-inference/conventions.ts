import { createAmbiguousFileError, quoteExcerpt } from '../errors.ts';
import { buildMatchSql } from '../sql.ts';
import type { Cells, DeclaredColumn, Field, ValueFormatOptions } from '../tables.ts';
import { isCodeColumn } from './codes.ts';
import type { Convention, ValueFormat } from './value-formats.ts';
import type { ColumnProfile, FormatMatch } from './column-profile.ts';
import { hasCommaGrouping, isCurrency } from './units.ts';

/** A text column whose values all parse in one format. */
export interface ParsedColumn extends FormatMatch {
  readonly name: string;
  readonly field: Field;
  readonly declared?: DeclaredColumn;
  readonly profile: ColumnProfile;
}

/** One value such as `2,3` may be a list, so it does not determine the decimal separator of other columns. */
const MIN_EVIDENCE_COUNT = 2;
/** A value that is valid under only one decimal separator. */
const HAS_UNAMBIGUOUS_SEPARATOR_SQL = `(regexp_matches(v, '[.,]') AND NOT ${buildMatchSql('v', String.raw`\D*[1-9]\d{0,2}[.,]\d{3}\D*`)})`;
/** Values that are valid both as decimals and as lists of one or two positive integers. */
const LIST_OR_DECIMAL = String.raw`\d+|[1-9]\d*,[1-9]\d*`;

/** Chooses the decimal separator and the order of day and month for columns that are valid under both. */
export class ConventionResolver {
  private evidencePromise?: Promise<Set<Convention>>;

  /** `loadColumns` returns all parsed columns of the file, including those that the table omits. */
  constructor(
    private readonly cells: Cells,
    private readonly rowCount: number,
    private readonly options: ValueFormatOptions,
    private readonly loadColumns: () => Promise<readonly ParsedColumn[]>,
  ) {}

  /** Returns the format to parse `column` with, or undefined if its values only look like numbers. */
  async resolveFormat(column: ParsedColumn): Promise<ValueFormat | undefined> {
    const format = await this.chooseFormat(column);
    return (await this.isCode(column, format)) || (await this.isList(column)) ? undefined : format;
  }

  private async chooseFormat({ name, format, alternative, profile }: ParsedColumn): Promise<ValueFormat> {
    if (!alternative) return format;
    const provenConventions = await this.getProvenConventions();
    const candidates = [format, alternative].filter(({ convention }) => provenConventions.has(convention!));
    if (candidates.length === 1) return candidates[0]!;
    // 1.250 and 1.250 kg have decimals unless the file shows otherwise. A price rarely has three.
    const isMeasure = !!format.unit && !isCurrency(format.unit) && !(await profile.hasValue(`contains(v, ',')`));
    if ((format.isCanonical || isMeasure) && !this.cells.hasSemicolons) return format;
    if (hasCommaGrouping(format.unit) && !(await profile.hasValue(`contains(v, '.')`))) return format;
    const example = await profile.findFirstValue(`${format.buildValueSql('v')} <> ${alternative.buildValueSql('v')}`);
    if (!example) return format;

    const location = `${quoteExcerpt(example.value)}, in row ${example.row} of the column ${quoteExcerpt(name)},`;
    throw format.kind === 'number'
      ? createAmbiguousFileError('decimalSeparator', `${location} may have decimals or thousands.`, 'to "." or ","')
      : createAmbiguousFileError(
          'dateFormat',
          `${location} may have the day or the month first.`,
          'to "dd/MM/yyyy" or "MM/dd/yyyy"',
        );
  }

  private async isCode({ declared, profile, field }: ParsedColumn, format: ValueFormat): Promise<boolean> {
    return !declared && format.kind === 'number' && isCodeColumn(profile, format, field, this.options);
  }

  /** Decides whether values such as `2,3` are lists. Throws if they may equally be decimals. */
  private async isList(column: ParsedColumn): Promise<boolean> {
    if (!(await this.mayBeList(column))) return false;
    const provenConventions = await this.getProvenConventions();
    if (provenConventions.has('comma')) return false;
    const { name, profile } = column;
    const isSingleValue =
      (await profile.countValues(HAS_UNAMBIGUOUS_SEPARATOR_SQL, MIN_EVIDENCE_COUNT)) < MIN_EVIDENCE_COUNT;
    if (this.cells.hasTabs) {
      return (await this.loadColumns()).some(({ format }) => format.convention === 'point');
    }
    if (isSingleValue || provenConventions.has('point')) return true;
    const { row, value } = (await profile.findFirstValue(HAS_UNAMBIGUOUS_SEPARATOR_SQL))!;
    const detail = `${quoteExcerpt(value)}, in row ${row} of the column ${quoteExcerpt(name)}, may be a decimal or a list.`;
    throw createAmbiguousFileError(
      'decimalSeparator',
      detail,
      'to "," for decimals, or to "." to keep the column as text',
    );
  }

  private async mayBeList({ declared, format, alternative, profile }: ParsedColumn): Promise<boolean> {
    if (declared || alternative || format.convention !== 'comma') return false;
    if (this.options.decimalSeparator || this.cells.hasSemicolons) return false;
    return (await profile.matchesAllValues(LIST_OR_DECIMAL)) && !(await profile.matchesAllValues(String.raw`\d+,\d\d`));
  }

  private getProvenConventions(): Promise<Set<Convention>> {
    return (this.evidencePromise ??= this.collectEvidence());
  }

  private async collectEvidence(): Promise<Set<Convention>> {
    const counts = new Map<Convention, number>();
    const minCount = Math.min(MIN_EVIDENCE_COUNT, this.rowCount);
    for (const column of await this.loadColumns()) {
      const { format, alternative, profile } = column;
      const { convention, kind } = format;
      if (!convention || alternative || (await this.isCode(column, format))) continue;
      if (!this.cells.hasTabs && (await this.mayBeList(column))) continue;
      const isConclusive = kind !== 'number' || this.options.isLegacy;
      const count = isConclusive ? minCount : await profile.countValues(HAS_UNAMBIGUOUS_SEPARATOR_SQL, minCount);
      counts.set(convention, (counts.get(convention) ?? 0) + count);
    }
    return new Set(counts.keys().filter((convention) => counts.get(convention)! >= minCount));
  }
}
