// The versions of SOAP and WS-Addressing. Their numbers are stored: never change one.
#pragma once

namespace rmproxy::soap {

enum class Version { v1_1 = 11, v1_2 = 12 };
enum class AddressingVersion { v2004_08 = 2004, v2005_08 = 2005 };

}  // namespace rmproxy::soap
