import { Controller, Delete, Param } from '@nestjs/common';
import { ApiOperation, ApiTags } from '@nestjs/swagger';
import { Caller, type Principal, Requires } from '#auth';
import { SagaEraser } from '../maintenance/saga-eraser.ts';
import { ErasureDto } from './dto/erasure.dto.ts';

@Controller('api')
@ApiTags('Sagas')
export class ErasureController {
  constructor(private readonly eraser: SagaEraser) {}

  /** Erase a finished saga that has no open gap: its request, outputs, history and receipts. Its id stays taken. */
  @Delete('sagas/:sagaId')
  @Requires('operate')
  @ApiOperation({ operationId: 'SagasController_erase' })
  eraseSaga(@Param('sagaId') sagaId: string, @Caller() caller: Principal): Promise<ErasureDto> {
    return this.eraser.eraseSaga(sagaId, caller);
  }
}
