import type { CollationOptions } from 'mongodb';
import type { SourceCollation, TableSchema } from '#connector';
import { buildCollation, listProbePairs } from '../../base/collation-probe.ts';
import type { MongoDefinition } from './storage-format.ts';

/** MongoDB compares with ICU, as `Intl.Collator` does. */
export function toSourceCollation(options: CollationOptions | undefined): SourceCollation | undefined {
  const { locale = 'simple', strength = 3, caseLevel = false } = options ?? {};
  if (locale === 'simple' || strength > 2 || (strength === 2 && caseLevel)) return undefined;
  const [language, variant] = locale.split('@collation=');
  const { compare } = new Intl.Collator(language!.replaceAll('_', '-'), {
    sensitivity: strength === 2 ? 'accent' : caseLevel ? 'case' : 'base',
    usage: variant === 'search' ? 'search' : 'sort',
    // BCP 47 has `phonebk` for ICU's `phonebook`, and `trad` for `traditional`.
    collation: variant
      ?.replace('phonebook', 'phonebk')
      .replace('traditional', 'trad')
      .slice(0, 8) as Intl.CollatorOptions['collation'],
  });
  return buildCollation(listProbePairs().filter(([left, right]) => compare(left, right) === 0));
}

export function getDefaultCollation({ definition }: TableSchema): CollationOptions | undefined {
  return (definition as MongoDefinition | undefined)?.collation;
}
