package symbol_test

import (
	"testing"

	"github.com/profsym/profsym/symbol"
)

func FuzzDemangle(f *testing.F) {
	for _, name := range []string{
		"_ZNK6Sphere9intersectERK3Ray.cold@plt", "_ZSt4moveIRiEONSt16remove_referenceIT_E4typeEOS2_", "_Z1fIJiiEEvDpRKT_",
		"_ZZ1fIiEvT_ENKUlS0_E_clES0_", "_Z1fIiEDTplfp_Li1EET_", "_ZN1AcvT_IiEEv", "_Z1fIiQ1CIT_EEvv", "_ZN4core3fmt5write17h0123456789abcdefE",
		"_RINvCs1a_5press7squeezeTRhB2_EFG_EuDNtB2_1TEL_Kj1_E", "_RNvC1au9gre_6ka8i", "Lshop/Cart;total([ILa/B;)J", "camlShop__$2b_84",
	} {
		f.Add(name)
	}
	f.Fuzz(func(t *testing.T, name string) {
		for _, style := range []symbol.DemangleStyle{symbol.DemangleShort, symbol.DemangleFull, symbol.DemangleLLVM} {
			if readable := symbol.Demangle(name, style); len(readable) > len(name)+1<<19 {
				t.Errorf("%q has %d bytes in the style %s", name, len(readable), style)
			}
		}
	})
}
