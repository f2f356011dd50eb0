import { applyDecorators } from '@nestjs/common';
import { ApiProperty } from '@nestjs/swagger';
import { Is, isSingleLineString } from '#http/server';
import { isJsonObject } from '#json';

const MAX_LABEL_COUNT = 20;
const MAX_KEY_LENGTH = 100;
const MAX_VALUE_LENGTH = 200;

export const LABELS_SCHEMA = { type: Object, additionalProperties: { type: 'string' } };

export function IsLabels(): PropertyDecorator {
  const expected =
    `an object of up to ${MAX_LABEL_COUNT} labels, such as {"orderId": "1042"}. A key has 1 to ${MAX_KEY_LENGTH} characters and no ":", ` +
    `a value is text of 1 to ${MAX_VALUE_LENGTH} characters, and neither has a control character`;
  const isValid = (labels: unknown): boolean =>
    isJsonObject(labels) &&
    Object.keys(labels).length <= MAX_LABEL_COUNT &&
    Object.entries(labels).every(([key, value]) => isLabel(key, value));
  return applyDecorators(Is(expected, isValid), ApiProperty(LABELS_SCHEMA));
}

/** Accepts `key:value`, or an array of such texts. */
export function IsLabelFilter(): PropertyDecorator {
  const isLabelText = (text: unknown): boolean => {
    const [, key, value] = (typeof text === 'string' && /^([^:]*):(.*)$/s.exec(text)) || [];
    return key !== undefined && isLabel(key, value);
  };
  const isValid = (value: unknown): boolean => {
    const texts = [value].flat();
    return texts.length > 0 && texts.length <= MAX_LABEL_COUNT && texts.every(isLabelText);
  };
  return applyDecorators(
    Is(`a label as key:value, such as orderId:1042, or up to ${MAX_LABEL_COUNT} of them`, isValid),
    ApiProperty({ oneOf: [{ type: 'string' }, { type: 'array', items: { type: 'string' } }] }),
  );
}

function isLabel(key: string, value: unknown): boolean {
  return isSingleLineString(key, MAX_KEY_LENGTH) && !key.includes(':') && isSingleLineString(value, MAX_VALUE_LENGTH);
}
