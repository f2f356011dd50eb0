import { throwInvalidQuery, throwUnsupportedFeature } from '../errors.ts';
import { requireConstantText, isNullLiteral } from '../semantics/literals.ts';
import { createCall, createLiteral, createTextLiteral } from '../tree/build.ts';
import { isNumeric, isTemporal, getTypeName, NTEXT } from '../tree/types.ts';
import { resolveCulture } from './cultures.ts';
import type { FunctionFamily } from './definition.ts';
import { buildDateFormatSql } from './format-date.ts';
import { buildNumberFormatSql } from './format-number.ts';
import { TextBuilder } from './format-text.ts';

const MAX_FORMAT_LENGTH = 200;

export const FORMAT_FUNCTIONS: FunctionFamily = {
  FORMAT: {
    parameters: 'value, format, [culture]',
    bind: ({ name }, value, format, culture) => {
      const { type } = value;
      if (type.kind === 'null') return createLiteral(null, NTEXT);
      if (!isTemporal(type) && (!isNumeric(type) || type.kind === 'bit'))
        throwInvalidQuery(`FORMAT does not take a ${getTypeName(type)}.`, 'CAST it to a number or a date.');
      const formatText = isNullLiteral(format) ? '' : requireConstantText(format, 'The format');
      if (formatText.length > MAX_FORMAT_LENGTH)
        throwUnsupportedFeature(`A format of more than ${MAX_FORMAT_LENGTH} characters`, 'Join several with CONCAT.');
      const builder = new TextBuilder();
      const template = (isTemporal(type) ? buildDateFormatSql : buildNumberFormatSql)(
        formatText,
        type,
        resolveCulture(culture),
        builder,
      );
      return template === undefined
        ? createLiteral(null, NTEXT)
        : createCall(name, NTEXT, template, [value, ...builder.texts.map(createTextLiteral)]);
    },
  },
};
